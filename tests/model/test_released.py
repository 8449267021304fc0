"""Model files of the released formats, which every later release must read to the same detections. Never remake them.

They were trained from random weights on `support.shapes` bars and extended, and `bars.png` is such an image.
The starter model stands for format 2.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support.shapes import write_bars

import lookdown

FOLDER = Path(__file__).with_name("released")


@pytest.mark.parametrize("runtime", ["torch", "openvino-float32"])
@pytest.mark.parametrize("version", [1, 3, 4])
def test_each_finds_what_it_found(version, runtime, monkeypatch):
    monkeypatch.setattr("lookdown.model.device.has_bf16", lambda _: False)
    expected = json.loads((FOLDER / f"version-{version}.json").read_text())
    found = list(lookdown.detect(FOLDER / f"version-{version}.safetensors", FOLDER / "bars.png", runtime=runtime))
    assert [one.name for one in found] == [one["class"] for one in expected]
    assert [one.score for one in found] == pytest.approx([one["score"] for one in expected], abs=2e-3)
    overlap = lookdown.geometry.iou(np.array([one.box for one in found]), np.array([one["box"] for one in expected]))
    assert overlap.diagonal().min() > 0.98


@pytest.mark.parametrize(("version", "patch", "has_ground"), [(1, 0, False), (3, 8, False), (4, 8, True)])
def test_each_can_be_extended_with_another_head(version, patch, has_ground, tmp_path):
    settings = ["head.patch=12", "crops.size=64", "calibrate=false"]
    data = write_bars(tmp_path, ("blue",), images=2)
    for labels in data.glob("labelTxt/*"):
        labels.write_text(labels.read_text().replace("blue", "pool"))
    old = FOLDER / f"version-{version}.safetensors"
    model = lookdown.extend(old, data, tmp_path / "m.safetensors", epochs=1, set=settings)
    assert [branch.head.patch for branch in lookdown.load_model(model.path).spec.branches][-2:] == [patch, 12]
    assert model.spec.branches[-1].likeness == has_ground
