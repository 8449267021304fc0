"""A model file of format 1, which every later release must read to the same detections. Never regenerate it.

It was trained from random weights on `support.shapes` bars, and `bars.png` is such an image.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from support.shapes import write_bars

import lookdown

FOLDER = Path(__file__).with_name("version-1")


@pytest.mark.parametrize("runtime", ["torch", "openvino-float32"])
def test_it_finds_what_it_found(runtime, monkeypatch):
    monkeypatch.setattr("lookdown.model.device.has_bf16", lambda _: False)
    expected = json.loads((FOLDER / "expected.json").read_text())
    found = list(lookdown.detect(FOLDER / "model.safetensors", FOLDER / "bars.png", runtime=runtime))
    assert [one.name for one in found] == [one["class"] for one in expected]
    assert [one.score for one in found] == pytest.approx([one["score"] for one in expected], abs=2e-3)
    overlap = lookdown.geometry.iou(np.array([one.box for one in found]), np.array([one["box"] for one in expected]))
    assert overlap.diagonal().min() > 0.98


def test_it_can_be_extended_with_a_newer_head(tmp_path):
    settings = ["head.patch=8", "crops.size=64", "calibrate=false"]
    data = write_bars(tmp_path, ("blue",), images=2)
    for labels in data.glob("labelTxt/*"):
        labels.write_text(labels.read_text().replace("blue", "pool"))
    model = lookdown.extend(FOLDER / "model.safetensors", data, tmp_path / "m.safetensors", epochs=1, set=settings)
    assert [branch.head.patch for branch in lookdown.load_model(model.path).spec.branches][-2:] == [0, 8]
    assert not model.spec.branches[-1].likeness
