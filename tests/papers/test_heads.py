"""What every head must bear, and the sizes of the papers' networks."""

import inspect
import re
from dataclasses import fields, replace

import numpy as np
import pytest
import safetensors.torch
import timm
import torch
from support.heads import BOXES, lively_model, noise, targets_of
from support.models import TINY_BACKBONE

from lookdown import LookdownError
from lookdown.geometry import corners
from lookdown.inference.runtime import open_runtime
from lookdown.model.backbone import Backbone, describe_backbone
from lookdown.model.losses import Losses
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec, ModelSpec
from lookdown.training import papers
from lookdown.training.objective import Objective
from lookdown.training.presets import DEFAULT, PRESETS, change
from lookdown.training.recipe import Cropping, Schedule

CASES = {
    "gfl": ("gfl", papers.LOSSES, {}),
    "light-gfl": ("light-gfl", Losses(), {}),
    "dda": ("dense-points", papers.LOSSES, {}),
    "apaa": ("dense-points", replace(papers.LOSSES, assigner="apaa"), {"plain_classes": True}),
}


@pytest.fixture(scope="module", params=CASES)
def losses_of(request):
    kind, recipe, switches = CASES[request.param]
    network = Network.from_model(lively_model(kind, **switches))

    def run(boxes, side=128, **options):
        network.zero_grad()
        terms = Objective(network, recipe).train()(noise(1, side, side), targets_of(boxes, side, side, **options))
        sum(terms.values()).backward()
        assert all(weight.grad.isfinite().all() for weight in network.parameters())
        assert {term.dtype for term in terms.values()} == {torch.float32}
        return {name: term.item() for name, term in terms.items()}

    return run


def test_without_objects_only_ground_that_is_not_ignored_teaches(losses_of):
    terms = losses_of([])
    assert terms.pop("classes") > 0
    assert not any(terms.values())
    assert not any(losses_of([], ignore=True).values())


def test_a_crowd_of_tiny_boxes_where_levels_round_up(losses_of):
    boxes = np.random.default_rng(0).uniform((0, 0, 8, 4, 0), (160, 160, 8, 4, 3), (300, 5))
    assert all(0 < term < 1e3 for term in losses_of(boxes, 160).values())


def test_losses_stay_in_float32_under_autocast(losses_of):
    exact = losses_of(BOXES)
    with torch.autocast("cpu", torch.bfloat16):
        assert losses_of(BOXES)["classes"] == pytest.approx(exact["classes"], rel=0.5)


@pytest.mark.parametrize("kind", ["gfl", "light-gfl", "dense-points"])
def test_the_exported_graph_agrees_at_another_size(kind):
    model, pixels = lively_model(kind), noise(1, 192, 320)
    with torch.no_grad():
        network = Network.from_model(model)
        scores = network(pixels, torch.tensor(0.0)).scores.sort(descending=True).values[40:80]
        gap = int(scores.diff().argmin())  # a threshold that no score is near
        threshold = scores[gap : gap + 2].mean()
        expected = network(pixels, threshold)
    runtime = open_runtime(model, "openvino-float32")
    found = runtime.predict(pixels[0].numpy(), [float(threshold)])
    assert found.labels.tolist() == expected.labels.tolist()
    assert np.abs(found.scores - expected.scores.numpy()).max() < 1e-3
    apart = np.linalg.norm(found.corners[:, :, None] - corners(expected.boxes.numpy())[:, None], axis=-1)
    assert apart.min(axis=2).max() < 0.1
    assert not len(runtime.predict(pixels[0].numpy(), [1.0]))


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("gfl-r50", 32.25, 32.35),
        ("oriented-reppoints-r50", 36.6, 36.85),
        ("sgr-r101", 55.6, 55.85),
        ("sgr-swin-t", 37, 38),
    ],
)
def test_the_papers_networks_have_their_published_sizes(name, least, most):
    preset, classes = PRESETS[name], tuple("abcdefghijklmnopqrst")
    with torch.device("meta"):
        backbone = describe_backbone(preset.backbone, 3)
        network = Network(ModelSpec(backbone, (preset.pyramid,), (BranchSpec(classes, preset.head),)))
        levels = network.levels(network.backbone(torch.zeros(1, 160, 288, 3)), 0)
    assert least < sum(weight.numel() for weight in network.parameters()) / 1e6 < most
    assert [level.shape[1:] for level in levels] == [
        (256, *size) for size in [(20, 36), (10, 18), (5, 9), (3, 5), (2, 3)]
    ]


@pytest.mark.parametrize("recipe", [Cropping, Schedule, Losses])
def test_the_papers_presets_follow_no_default(recipe):
    call = re.search(rf"= {recipe.__name__}\((.*?)\n\)", inspect.getsource(papers), re.DOTALL)[1]
    assert set(re.findall(r"(\w+)=", call)) == {field.name for field in fields(recipe)}


def test_backbone_weights_come_from_a_local_file(tmp_path):
    source, file = timm.create_model(TINY_BACKBONE), tmp_path / "weights.safetensors"
    safetensors.torch.save_file(source.state_dict(), file)
    backbone = Backbone(describe_backbone(TINY_BACKBONE, 3))
    backbone.load_pretrained(file)
    assert torch.equal(backbone.net.conv_stem.weight, source.conv_stem.weight)
    with pytest.raises(LookdownError, match="not those of test_resnet"):
        Backbone(describe_backbone("test_resnet", 3)).load_pretrained(file)


def test_a_network_without_the_strides_is_no_backbone():
    with pytest.raises(LookdownError, match="cannot be a backbone"):
        Backbone(describe_backbone("test_vit", 3))


@pytest.mark.parametrize(
    "setting",
    [
        "crops.size=100",
        "crops.batch=0",
        "losses.guidance=-1",
        "schedule.rate=nan",
        "pyramid.strides=8,32",
        "head=1",
        "x",
    ],
)
def test_a_setting_that_cannot_work_is_refused(setting):
    with pytest.raises(LookdownError, match="--set"):
        change(DEFAULT, [setting])
