import cv2
import numpy as np
import pytest
import torch
from support.models import random_model

from lookdown.geometry import iou
from lookdown.inference.openvino.runtime import OpenVinoRuntime
from lookdown.inference.torch_runtime import TorchRuntime
from lookdown.model.points.patches import MARGIN, PatchReader
from lookdown.model.sites import Sites


@pytest.mark.parametrize(("bands", "read"), [(1, [0, 0, 0]), (3, [0, 1, 2]), (4, [0, 1, 2])])
def test_a_patch_is_opencvs_warp_of_the_box_with_its_margin(bands, read):
    pixels = np.random.default_rng(0).integers(1, 256, (2, 64, 96, bands), np.uint8)
    sites = Sites.at(torch.tensor([96 + 14]), [torch.zeros(2, 1, 8, 12)], [8], torch.tensor(pixels))  # at (16, 8)
    sides, angle = np.array([40.0, 10.0]), 0.6
    tiles = PatchReader(8, 4).cut(sites, torch.tensor([[1.3, 2.1]]), torch.tensor(sides[None]), torch.tensor([angle]))
    patch = tiles.view(2, 2, 4, 4, 3).transpose(1, 2).reshape(8, 8, 3).numpy()

    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = turn * (sides + 2 * (MARGIN * 20 + 2)) / 8
    matrix = np.column_stack([linear, np.array([17.3, 10.1]) - 0.5 - linear @ [3.5, 3.5]])
    wanted = cv2.warpAffine(pixels[1][..., read], matrix, (8, 8), flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    assert (wanted == 0).any()  # the patch reaches past the image's corner
    assert np.array_equal(patch, wanted)


@pytest.mark.parametrize(("bands", "exact"), [(1, True), (3, False)])
def test_the_exported_graph_reads_the_same_patches(bands, exact, exact_cpu, monkeypatch, tmp_path):
    # Where not exact, the graph is split as for bfloat16, but runs in float32.
    settings = OpenVinoRuntime._settings
    monkeypatch.setenv("LOOKDOWN_CACHE", str(tmp_path))
    monkeypatch.setattr("lookdown.inference.openvino.runtime.has_bf16", lambda _: True)
    monkeypatch.setattr(OpenVinoRuntime, "_settings", lambda self, _, streams: settings(self, "f32", streams))
    model = random_model(bands=bands, patch=8)
    pixels = np.random.default_rng(0).integers(0, 256, (96, 160, bands), np.uint8)
    exported = OpenVinoRuntime(model, exact)
    ours, theirs = (runtime.predict(pixels, [0.0]) for runtime in (exported, TorchRuntime(model)))
    assert len(ours) == len(theirs) > 0
    # A sample on the edge between two pixels may fall to either.
    assert np.quantile(iou(ours.xywha, theirs.xywha).diagonal(), 0.02) > 0.999
    assert not len(exported.predict(pixels, [5.0]))
