import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter
from support.models import random_model

from lookdown.geometry import Boxes
from lookdown.model.losses import Losses
from lookdown.model.network import Network
from lookdown.model.points.losses import corner_distance
from lookdown.model.points.refinements import Stage
from lookdown.model.points.sparse import SparsePointHead, worth_refining
from lookdown.model.points.sparse_loss import _negatives, _overlap
from lookdown.model.sites import flatten, local_maxima
from lookdown.model.spec import HeadSpec
from lookdown.model.targets import Targets
from lookdown.training.objective import Objective


def losses_of(boxes, side=128, ignore=False):
    network = Network.from_model(random_model(patch=8))
    pixels = torch.randint(0, 256, (1, side, side, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
    peaks, mask = np.full((len(boxes), 9, 2), np.nan, "f"), np.full((1, side // 4, side // 4), ignore)
    terms = Objective(network, Losses()).train()(pixels, Targets(boxes, np.zeros(len(boxes), int), peaks, mask))
    sum(terms.values()).backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    return {name: term.item() for name, term in terms.items()}


def test_a_batch_without_objects_teaches_background_only():
    terms = losses_of(Boxes.empty())
    assert terms.pop("classes") > 0
    assert not any(terms.values())


def test_ignored_ground_teaches_nothing():
    assert losses_of(Boxes.empty(), ignore=True)["classes"] == 0


def test_thousands_of_tiny_boxes_in_one_crop():
    random = np.random.default_rng(0)
    boxes = np.column_stack(
        [random.uniform(0, 1024, (5000, 2)), np.tile([8, 4], (5000, 1)), random.uniform(0, 3, 5000)]
    )
    assert 0 < losses_of(Boxes(boxes), 1024)["refine"] < 10


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, 2])
def test_points_in_the_corners_cost_nothing(angle):
    corners = torch.tensor(Boxes([[0, 0, 2, 0.5, angle]]).corners)
    turns = torch.arange(9, dtype=torch.float64) * np.pi / 4
    points = corners[:, (torch.stack([turns.cos(), turns.sin()], 1) @ corners[0].T).argmax(1)]
    assert corner_distance(points, corners).item() == pytest.approx(0, abs=1e-9)
    assert corner_distance(0.5 * points, corners).item() > 0.3


def test_the_network_does_not_depend_on_its_window():
    network = Network.from_model(random_model(patch=8))
    pixels = torch.full((1, 1024, 1024, 3), 128, dtype=torch.uint8)
    pixels[:, 480:544, 480:544] = torch.randint(0, 256, (64, 64, 3), generator=torch.Generator().manual_seed(0))

    def central(shift):
        with torch.no_grad():
            _, boxes, scores, _ = network(pixels[:, shift:, shift:], torch.tensor(0.002))
        return scores[((boxes[:, :2] + shift - 512).abs() < 30).all(1)]

    assert len(central(0))
    misses = (central(0) / central(64) - 1).abs()
    assert misses.median() < 1e-3
    assert misses.max() < 0.05  # a patch's sample may fall to the next pixel


def test_a_box_is_judged_by_the_objects_of_its_own_image():
    truth = Boxes([[10, 10, 20, 10, 0], [10, 10, 20, 10, 0]], [0, 1])
    targets = Targets(truth, np.array([0, 1]), np.zeros((2, 9, 2), "f"), np.zeros((2, 8, 8), bool))
    boxes = np.array([[15, 10, 20, 10, 0], [15, 10, 20, 10, 0], [25, 10, 20, 10, 0.0]])
    overlap = _overlap(boxes, np.array([0, 1, 1]), targets, np.array([[0, 0], [0, 0], [0.1, 0]]))
    assert overlap == pytest.approx(np.array([[0.6, 0], [0, 0.6], [0.1, 0]]))


def test_negatives_are_the_highest_scores_and_a_few_of_the_rest():
    rows = _negatives(-torch.arange(10_000.0)[:, None], np.arange(10_000) != 2, np.array([[3, 4]]), 301)
    assert rows[:4].tolist() == [0, 1, 5, 6]
    assert len(rows) == pytest.approx(300, abs=3)
    assert 10 < (rows > 4000).sum() < 60


@pytest.mark.parametrize(("emphasis", "score"), [(1, 0.5 ** (6 / 3)), (2, 0.5 ** (11 / 7))])
def test_later_stages_count_for_more(emphasis, score):
    head = SparsePointHead(HeadSpec(emphasis=emphasis), 8, [8], 1)
    stages = [Stage(torch.tensor([[0.5**power]]).logit(), None) for power in (3, 2, 1)]
    assert head.scores(stages).item() == pytest.approx(score)


def test_local_maxima_are_scipys():
    maps = [torch.rand(2, 1, *size, generator=torch.Generator().manual_seed(0)) for size in [(6, 8), (3, 4)]]
    wanted = [torch.tensor(maximum_filter(level.numpy(), (1, 1, 3, 3))) for level in maps]
    assert local_maxima(flatten(maps)[:, 0], maps).equal(flatten(wanted)[:, 0])


@pytest.mark.parametrize(
    ("threshold", "near_peak", "wanted"),
    [(0.5, 0.0, [0, 1, 2, 6]), (0.5, 0.88, [1, 2, 6]), (0.01, 0.88, [0, 1, 2, 3, 4, 6, 8])],
)
def test_peaks_are_refined_from_a_lower_score_than_their_neighbours(threshold, near_peak, wanted):
    level = torch.tensor([[[[0.5, 0.8, 0.75, 0.4, 0.1, 0.01, 0.35, 0.01, 0.25]]]])
    chosen = worth_refining(level.flatten(), [level], torch.tensor(threshold), near_peak)
    assert chosen.nonzero().flatten().tolist() == wanted
