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
    noise, boxes = np.random.default_rng(0).normal(0, 1, (200, 2)), np.tile([0, 0, 20, 20, 0.3], (200, 1))
    assert common_shift(noise, boxes) == (0, 0)
    assert common_shift(noise[:10] + 5, boxes[:10]) == (0, 0)
    assert common_shift(noise + np.array([1, 9]), boxes) == (pytest.approx(1, abs=0.2), 2)


def test_the_sides_of_long_objects_show_a_shift_that_their_ends_hide():
    random = np.random.default_rng(0)
    angle = random.uniform(0, np.pi, 60)
    misses = (random.normal(0, 8, 60) + 1j * random.normal(0, 0.7, 60)) * np.exp(1j * angle) + (0.5 - 1j)
    boxes = np.column_stack([np.tile([0, 0, 150, 10], (60, 1)), angle])
    assert common_shift(np.column_stack([misses.real, misses.imag]), boxes) == pytest.approx((0.5, -1), abs=0.3)
