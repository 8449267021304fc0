import numpy as np
import pytest

from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import Boxes
from lookdown.training.calibration import calibrate, common_shift


def test_a_branch_learns_where_its_labels_lie_in_model_pixels():
    boxes = np.array([[50 * index, 20, 30, 12, 0.2] for index in range(30)])
    held = Dataset(("new",), (LabelledImage("a", None, Boxes(boxes)),), "dota")
    found = Boxes.concatenate([Boxes(boxes + np.array([0, 1, 0, 0, 0]), [1] * 30, [0.8] * 30), Boxes(boxes, [0] * 30)])
    learnt = calibrate(held, {"a": found}, ("old", "new"), 1, {"a": 0.5})
    assert learnt.shift == (0, -0.5)
    assert learnt.ap50 == {"new": pytest.approx(100)}
    assert learnt.threshold < 0.8


def test_noise_and_few_objects_give_no_shift():
    noise = np.random.default_rng(0).normal(0, 1, (200, 2))
    assert common_shift(noise) == (0, 0)
    assert common_shift(noise[:10] + 5) == (0, 0)
    assert common_shift(noise + np.array([1, 9])) == (pytest.approx(1, abs=0.2), 2)
