"""The dual-branch paper's selection and losses, and the student before and after a step."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from scipy.stats import entropy, pearsonr
from support.heads import BOXES, PYRAMIDS, lively_model, noise, targets_of

from lookdown.incremental.losses import class_distance, localisation_distance, point_distance
from lookdown.incremental.responses import thinned
from lookdown.incremental.selection import ers, mds
from lookdown.incremental.shared import RECIPES, Distilled
from lookdown.model.network import Network
from lookdown.model.sites import Sites
from lookdown.training.recipe import Distillation, Preset

STUDENT, TEACHER = np.random.default_rng(0).normal(-1, 2, (2, 30, 5))
base_model = cache(lively_model)


def distance(student=STUDENT, teacher=TEACHER, **recipe):
    return class_distance(torch.tensor(student), torch.tensor(teacher), Distillation(**recipe)).item()


@pytest.mark.parametrize(("k1", "k2"), [(2, 1), (1, 1), (1, 2)])
def test_selection_follows_the_equations_image_by_image(k1, k2):
    random = np.random.default_rng(k1)
    responses, known = expit(random.normal(-3, 1.5, (2, 400, 4))), random.random((2, 400)) < 0.7
    responses[0] /= 10
    responses[~known] = 1
    arguments = torch.tensor(responses), torch.tensor(known)
    by_mds, by_ers = mds(*arguments, k1, k2).numpy(), ers(*arguments).numpy()
    assert not (by_mds | by_ers)[~known].any()
    for image in range(2):
        z = responses[image, known[image]]
        first = (z > z.mean(0) + k1 * z.std(0)).any(1)
        v, top = (z * first[:, None]).max(1), z.max(1)
        assert by_mds[image, known[image]].tolist() == (first & (v > v.mean() + k2 * v.std())).tolist()
        assert by_ers[image, known[image]].tolist() == (top > top.mean() + 2 * top.std(ddof=1)).tolist()
        assert by_mds[image].sum() > 5 < by_ers[image].sum()


def test_a_uniform_or_wholly_ignored_response_selects_nothing():
    responses, known = torch.full((2, 777, 3), 0.0137), torch.tensor([[True], [False]]).expand(2, 777)
    assert not (mds(responses, known, 0, 0) | ers(responses, known)).any()


def test_dist_is_one_less_pearsons_correlation():
    for temperature, activate in (0, expit), (2, lambda z: softmax(z / 2, axis=1)):
        inter, intra = (1 - pearsonr(activate(STUDENT), activate(TEACHER), axis=axis)[0].mean() for axis in (1, 0))
        assert distance(inter=2, intra=3, softmax=temperature) == pytest.approx(2 * inter + 3 * intra)


def test_dist_where_correlation_means_nothing():
    assert distance(STUDENT[:, :1], TEACHER[:, :1]) == pytest.approx(np.square(STUDENT - TEACHER)[:, 0].mean())
    assert distance(STUDENT[:, :2], TEACHER[:, :2]) == distance(STUDENT[:, :2], TEACHER[:, :2], inter=0) > 0
    assert distance(STUDENT[:2], TEACHER[:2]) == distance(STUDENT[:2], TEACHER[:2], intra=0) > 0
    assert distance(STUDENT[:0], TEACHER[:0]) == distance(STUDENT[:0], TEACHER[:0], loss="squared") == 0


def test_ld_is_a_weighted_divergence_at_temperature_ten():
    (student, teacher), weight = np.random.default_rng(0).normal(0, 5, (2, 6, 4, 17)), np.linspace(0, 1, 6)
    divergence = entropy(softmax(teacher / 10, axis=2), softmax(student / 10, axis=2), axis=2)
    loss = localisation_distance(*map(torch.tensor, (student, teacher, weight)))
    assert loss.item() == pytest.approx(0.25 * 100 / 17 * weight @ divergence.mean(1))


def test_point_distance_by_hand():
    teacher = torch.tensor([[[-math.sqrt(15), 0], [math.sqrt(15), 0]]])  # a spread of 4, with its 1 added
    assert point_distance(teacher + torch.tensor([0, 2]), teacher, torch.ones(1)).item() == pytest.approx(0.5 - 1 / 18)


def test_erd_thins_neighbours_of_one_class_in_one_image():
    sites = Sites.at(torch.tensor([0, 1, 2, 8, 64]), [torch.zeros(2, 1, 8, 8)], [8])
    logits = torch.tensor([[3.0, 0], [2, 0], [1, 0], [0, 1], [1, 0]])
    assert thinned(sites, torch.full((5, 4), 5.0), logits).tolist() == [0, 2, 3, 4]


def student_of(model, method, classes=("new",), **switches):
    first = model.spec.branches[0]
    preset = Preset(head=first.head, distil=replace(RECIPES[method], **switches))
    return Distilled(model, classes, preset, method).train()


def old_terms(objective):
    terms = objective(noise(2, 128, 128), targets_of(BOXES, batch=2))
    return terms, [term.item() for name, term in terms.items() if name.startswith("old")]


@pytest.mark.parametrize("kind", PYRAMIDS)
@pytest.mark.parametrize("method", ["mds-dist", "erd"])
def test_the_student_starts_as_the_teacher_and_is_pulled_back_to_it(kind, method):
    model = base_model(kind)
    objective = student_of(model, method, features=1)
    assert old_terms(objective)[1] == pytest.approx([0, 0, 0], abs=1e-6)
    with torch.no_grad():
        student = Network.from_model(objective.network.to_model())
        before, after = (net(noise(1, 64, 128), torch.tensor(0.01)) for net in (Network.from_model(model), student))
    assert student.spec.classes == ("a", "b", "c", "new")
    assert len(student.heads) == (2 if method == "mds-dist" else 1)
    assert len(before.scores) > 10
    assert torch.allclose(after.boxes[after.labels < 3], before.boxes, atol=1e-3)
    assert torch.allclose(after.scores[after.labels < 3], before.scores, atol=1e-6)

    weights = [weight for weight in objective.network.parameters() if weight.requires_grad]
    with torch.no_grad():
        for weight in weights:
            weight.mul_(1 + 0.03 * torch.randn_like(weight))
    terms, apart = old_terms(objective)
    assert min(apart) > 1e-6
    sum(term for name, term in terms.items() if name.startswith("old")).backward()
    torch.nn.utils.clip_grad_norm_(weights, 1)
    torch.optim.SGD(weights, 1e-3).step()
    assert sum(old_terms(objective)[1]) < sum(apart)


@pytest.mark.parametrize("kind", PYRAMIDS)
def test_in_one_head_old_classes_get_no_labels(kind):
    objective = student_of(base_model(kind), "finetune")
    terms, old = old_terms(objective)
    sum(terms.values()).backward()
    gradient = objective.network.head(0).classify.weight.grad
    assert (old, gradient[:3].any(), gradient[3].any()) == ([], False, True)


@pytest.mark.parametrize(
    ("kind", "classes", "switches"),
    [
        ("gfl", ("a",), {}),
        ("light-gfl", ("a", "b"), {"selection": "none", "anchor": 1}),
        ("sparse-points", ("a",), {"branch": False, "softmax": 2}),
        ("dense-points", ("a", "b"), {"k1": 1000}),  # selects nothing
    ],
)
def test_small_bases_extend_twice(kind, classes, switches):
    once = student_of(base_model(kind, classes), "mds-dist").network.to_model()
    objective = student_of(once, "mds-dist", ("newer", "newest"), **switches)
    terms, old = old_terms(objective)
    sum(terms.values()).backward()
    assert objective.network.spec.classes == (*classes, "new", "newer", "newest")
    assert old == pytest.approx([0, 0], abs=1e-5)
    assert all(weight.grad.isfinite().all() for weight in objective.network.parameters() if weight.requires_grad)
