import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookdown.evaluation import match
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import Boxes
from lookdown.report.evaluation import MOST_POINTS, precision_recall
from lookdown.report.mistakes import BACKGROUND, Cause, diagnose

CLASSES = ("ship", "car")
SHIP, CAR = range(2)


def squares(*rows, **fields):
    """Squares of 20 pixels along a line, from (x, label) or (x, label, score)."""
    x, *rest = zip(*rows, strict=True)
    return Boxes([(each, 50, 20, 20, 0) for each in x], *rest, **fields)


def matched(truth, found):
    images = tuple(LabelledImage(str(index), None, boxes) for index, boxes in enumerate(truth))
    return match(Dataset(CLASSES, images, "test"), {str(index): boxes for index, boxes in enumerate(found)}, CLASSES)


def test_every_cause_in_a_scene_worked_by_hand():
    truth = squares(*((x, SHIP) for x in range(100, 700, 100)), difficult=[0, 0, 0, 0, 0, 1])
    found = squares(
        (100, SHIP, 0.99),  # true
        (101, SHIP, 0.9),  # a duplicate
        (100, CAR, 0.85),  # the wrong class, on an object that is found too
        (200, CAR, 0.8),  # the wrong class, on one that is not
        (310, SHIP, 0.7),  # IoU 1/3
        (400, SHIP, 0.2),  # too faint
        (600, SHIP, 0.9),  # on a difficult object
        (900, SHIP, 0.5),  # on nothing, just at the threshold
        (900, CAR, 0.55),  # below its class's threshold
    )
    result = diagnose(matched([Boxes.empty(), truth], [Boxes.empty(), found]), np.array([0.5, 0.6]))
    alarms, misses = result.alarms, result.misses
    assert [
        (d, o, str(Cause(c))) for d, o, c in zip(alarms.detections, alarms.objects, alarms.causes, strict=True)
    ] == [
        (1, 0, "duplicate"),
        (2, 0, "wrong class"),
        (3, 1, "wrong class"),
        (4, 2, "poor fit"),
        (7, BACKGROUND, "background"),
    ]
    assert [
        (o, d, str(Cause(c))) for o, d, c in zip(misses.objects, misses.detections, misses.causes, strict=True)
    ] == [
        (1, 3, "wrong class"),
        (2, 4, "poor fit"),
        (4, BACKGROUND, "not seen"),
        (3, 5, "low score"),
    ]
    assert result.confusion == {(SHIP, SHIP): 1, (SHIP, CAR): 2, (BACKGROUND, SHIP): 3, (SHIP, BACKGROUND): 3}
    assert result.hits.tolist() == [1, 0]
    assert {*alarms.images, *misses.images} == {1}


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.floats(0, 1))
def test_nothing_is_lost_or_counted_twice(seed, threshold):
    random = np.random.default_rng(seed)

    def scatter(n):
        return squares(*zip(random.uniform(0, 150, n), random.integers(0, 2, n), random.random(n), strict=True))

    matching = matched([scatter(5), scatter(3)], [scatter(9), scatter(12)])
    result = diagnose(matching, np.full(2, threshold))
    kept = np.bincount(matching.found.labels[matching.found.scores >= threshold], minlength=2)
    assert (result.hits + np.bincount(result.misses.labels, minlength=2) == matching.objects).all()
    assert (result.hits + np.bincount(result.alarms.labels, minlength=2) == kept).all()
    for label in (SHIP, CAR):
        assert sum(result.confusion[row, label] for row in (SHIP, CAR, BACKGROUND)) == kept[label]


def test_a_curve_keeps_its_corners():
    curve = precision_recall(np.array([1, 0, 0, 1, 0, 0], bool), 4)
    assert curve == pytest.approx(np.array([(0, 1), (0.25, 1), (0.25, 1 / 3), (0.5, 0.5), (0.5, 1 / 3)]))
    long = precision_recall(np.arange(100_000) % 2 == 0, 50_000)
    assert (len(long), *long[-1]) == (MOST_POINTS, 1, 0.5)
