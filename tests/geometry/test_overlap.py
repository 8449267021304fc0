import math

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from lookdown import LookdownError
from lookdown.geometry import bounds_pairs, corners, iou, nms, overlaps, paired_iou, polygon_iou

quick = settings(derandomize=True, max_examples=150, deadline=None)
# Whole numbers and eighths of a turn make shared edges and corners common.
lattice_box = st.tuples(
    *[st.integers(-4, 4)] * 2, *[st.integers(1, 8)] * 2, st.integers(-8, 8).map(lambda k: k * math.pi / 4)
)
any_box = st.tuples(*[st.floats(-30, 30)] * 2, *[st.floats(0.5, 80)] * 2, st.floats(-7, 7))


def reference(a, b):
    a, b = shapely.polygons(a), shapely.polygons(b)
    common = shapely.area(shapely.intersection(a, b, grid_size=1e-9))
    return common / (shapely.area(a) + shapely.area(b) - common)


def every_iou(a, b):
    """One pair's IoU by each route, both ways round."""
    a, b = np.array([a, b], float), np.array([b, a], float)
    return [*iou(a, b).diagonal(), *paired_iou(a, b), *polygon_iou(corners(a), corners(b))]


def scatter(count, extent, seed=0):
    return np.random.default_rng(seed).uniform([0, 0, 20, 10, -4], [extent, extent, 80, 30, 4], (count, 5))


@quick
@given(st.one_of(st.tuples(lattice_box, lattice_box), st.tuples(any_box, any_box)))
def test_iou_agrees_with_shapely(pair):
    a, b = pair
    assert every_iou(a, b) == pytest.approx([reference(corners([a]), corners([b]))[0]] * 6, abs=1e-7)


@quick
@given(any_box)
def test_a_box_matches_itself_however_it_is_written(box):
    x, y, w, h, angle = box
    for same in (box, (x, y, h, w, angle + math.pi / 2), (x, y, w, h, angle + math.pi)):
        assert every_iou(box, same) == [1] * 6


@pytest.mark.parametrize("angle", [0, 0.3, math.pi / 4, math.pi / 2, -2])
def test_boxes_in_line(angle):
    def moved(distance):
        return (100 + distance * math.cos(angle), 100 + distance * math.sin(angle), 40, 10, angle)

    assert every_iou(moved(0), moved(40)) == [0] * 6
    assert every_iou(moved(0), moved(20)) == pytest.approx([1 / 3] * 6)


def test_known_values():
    a, b = (160, 153, 230, 23, math.radians(-37)), (190, 127, 80, 21, math.radians(-46))
    assert every_iou(a, b) == pytest.approx([0.2655] * 6, abs=5e-5)
    assert every_iou((0, 0, 40, 40, 0), (0, 0, 40, 40, math.pi / 4)) == pytest.approx([math.sqrt(0.5)] * 6)


@pytest.mark.parametrize("x, y", [(500_000, 5_000_000), (1e8, 1e8)])
@pytest.mark.parametrize("angle", [0, 0.7])
def test_far_from_the_origin(x, y, angle):
    assert every_iou((x, y, 100, 50, angle), (x, y, 100, 50, angle)) == [1] * 6
    assert every_iou((x, y, 100, 50, angle), (x, y, 200, 200, 0)) == pytest.approx([5000 / 40000] * 6)


def test_slivers_and_empty_boxes_stay_in_range():
    sizes = [(0, 0), (10, 0), (0, 10), (1e-9, 10), (1e6, 1), (1, 1e-6), (1e-200, 1e-200), (10, 10)]
    boxes = np.array([(3, 4, w, h, angle) for w, h in sizes for angle in (0, 1e-12, 0.5, math.pi / 2)])
    i, j = np.indices((len(boxes),) * 2).reshape(2, -1)
    for values in (iou(boxes, boxes).ravel(), polygon_iou(corners(boxes[i]), corners(boxes[j]))):
        assert ((values >= 0) & (values <= 1)).all()
        assert not values[(i < 12) | (j < 12)].any()
    assert every_iou((0, 0, 1e6, 1, 0.5), (0, 0, 1e6, 1, 0.5)) == pytest.approx([1] * 6)


@pytest.mark.parametrize("column", range(5))
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_box_that_is_not_finite_overlaps_nothing_and_hides_nothing(column, value):
    boxes = np.tile([5.0, 5, 10, 4, 0.2], (100, 1))
    boxes[0, column] = value
    matrix = iou(boxes, boxes)
    assert not matrix[0].any() and not matrix[:, 0].any() and matrix[1:, 1:].all()
    assert nms(boxes, np.ones(100), 0.5).tolist() == [0, 1]


def test_concave_polygons():
    rng = np.random.default_rng(0)
    turns = (np.arange(6) + rng.random((2, 200, 6))) * math.pi / 3
    a, b = np.stack([np.cos(turns), np.sin(turns)], -1) * rng.uniform(1, 9, (2, 200, 6, 1))
    assert polygon_iou(a, b[:, ::-1] + 1) == pytest.approx(reference(a, b + 1), abs=1e-7)


@pytest.mark.parametrize("count", [1, 8, 9, 64, 65, 700])
def test_the_index_finds_what_the_matrix_holds(count):
    a, b = scatter(150, 900), scatter(count, 900, seed=1)
    b[::7, 2:4] *= 40
    b[1::7, 2:4] /= 100
    b[5::50, :2] = 1e8
    i, j, values = overlaps(a, b)
    sparse = np.zeros((150, count))
    sparse[i, j] = values
    rows, columns = np.indices(sparse.shape).reshape(2, -1)
    assert values.all() and (np.diff(i) >= 0).all() and len(values) == np.count_nonzero(sparse)
    np.testing.assert_allclose(sparse, iou(a, b), atol=1e-12)
    np.testing.assert_allclose(sparse.ravel(), paired_iou(a[rows], b[columns]), atol=1e-12)


def test_bounds_that_touch_are_paired():
    i, j = bounds_pairs([[0, 0, 1, 1], [9, 9, 9, 9]], [[2, 0, 3, 1], [1, 1, 2, 2]])
    assert (i.tolist(), j.tolist()) == ([0], [1])


@pytest.mark.parametrize("threshold", [0, 0.1, 0.5, 1])
@pytest.mark.parametrize("classes", [1, 3])
def test_nms_is_the_greedy_rule(threshold, classes):
    rng = np.random.default_rng(2)
    boxes, scores, labels = scatter(600, 400), rng.integers(0, 50, 600) / 50, rng.integers(0, classes, 600)
    boxes[::60, 2:4] *= 10
    clash = (iou(boxes, boxes) > threshold) & (labels[:, None] == labels)
    kept = []
    for k in sorted(range(600), key=lambda k: -scores[k]):
        if not clash[k, kept].any():
            kept.append(k)
    assert nms(boxes, scores, threshold, labels if classes > 1 else None).tolist() == kept


def test_no_boxes():
    some = scatter(3, 10)
    assert iou([], some).shape == (0, 3) and iou(some, []).shape == (3, 0)
    assert [len(part) for part in (*overlaps([], some), *overlaps(some, []), nms([], [], 0.5))] == [0] * 7


def test_bad_arguments_are_named():
    with pytest.raises(LookdownError, match=r"`b` must have the shape \(any, 5\), but has \(2, 4\)"):
        iou(scatter(2, 10), np.zeros((2, 4)))
    with pytest.raises(LookdownError, match="`scores`"):
        nms(scatter(2, 10), [1], 0.5)
    with pytest.raises(LookdownError, match="from 0 to 1"):
        nms(scatter(2, 10), [1, 1], 50)
