"""A model file of format 1, which every later release must read to the same detections. Never regenerate it.

It was trained from random weights on `support.shapes` bars, and `bars.png` is such an image.
"""

import json
from pathlib import Path

import numpy as np
import pytest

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
