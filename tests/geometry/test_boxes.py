import math
import subprocess
import sys
from itertools import permutations

import numpy as np
import pytest
import shapely

from lookdown import LookdownError
from lookdown.geometry import Boxes, corners, min_area_boxes, paired_iou, polygon_boxes


def test_the_convention():
    assert corners([[10, 20, 8, 4, 0]]).tolist() == [[[6, 18], [14, 18], [14, 22], [6, 22]]]
    # A quarter turn clockwise on screen takes the top-left corner to the top right.
    np.testing.assert_allclose(corners([[0, 0, 8, 4, math.pi / 2]])[0, 0], [2, -4])


@pytest.mark.parametrize("degrees, canonical", [(0, 0), (30, 30), (45, -45), (60, -30), (90, 0)])
def test_a_squares_corners_in_any_order_give_one_box(degrees, canonical):
    square = corners([[50, 60, 20, 20, math.radians(degrees)]])[0]
    boxes = Boxes.from_quads(square[list(permutations(range(4)))])
    assert (boxes.xywha == boxes.xywha[0]).all()
    assert boxes.xywha[0] == pytest.approx([50, 60, 20, 20, math.radians(canonical)])
    assert shapely.area(shapely.polygons(boxes.quads)) == pytest.approx([400] * 24)


def test_a_concave_quad_stays_as_drawn():
    dart = [[[0, 0], [10, 5], [0, 10], [3, 5]]]
    assert Boxes.from_quads(dart).quads.tolist() == dart


def test_least_boxes_agree_with_shapely():
    rng = np.random.default_rng(0)
    sets = [rng.normal(0, [30, 10], (count, 2)).round(digits) for count in [*range(3, 40), 900] for digits in (-1, 6)]
    boxes = polygon_boxes(sets)
    clouds = [shapely.multipoints(points) for points in sets]
    assert boxes[:, 2] * boxes[:, 3] == pytest.approx(shapely.area(shapely.oriented_envelope(clouds)))
    assert shapely.covers(shapely.polygons(corners(boxes + np.array([0, 0, 1e-6, 1e-6, 0]))), clouds).all()
    assert (boxes[:, 2] >= boxes[:, 3]).all() and (abs(boxes[:, 4] + 1e-9) <= math.pi / 2).all()


def test_degenerate_point_sets():
    boxes = polygon_boxes([[[3, 4]], [[3, 4]] * 5, [[0, 0], [0, 4], [0, 10]], [], [[0, 0], [1, np.nan], [2, 2]]])
    np.testing.assert_allclose(boxes[:3], [[3, 4, 0, 0, 0], [3, 4, 0, 0, 0], [0, 5, 10, 0, -math.pi / 2]])
    assert np.isnan(boxes[3:]).all()
    assert polygon_boxes([]).shape == min_area_boxes(np.empty((0, 9, 2))).shape == (0, 5)


@pytest.mark.parametrize("x, y", [(500_000, 5_000_000), (1e8, 1e8)])
def test_area_survives_far_from_the_origin(x, y):
    assert min_area_boxes(corners([[x, y, 100, 50, 0.3]]))[0, 2:] == pytest.approx([100, 50, 0.3])


def test_scaling_one_axis():
    box = Boxes([[100, 100, 80, 10, math.radians(45)]]).transformed([[2, 0, 0], [0, 1, 0]]).xywha[0]
    assert box[:2] == pytest.approx([200, 100]) and box[2] > box[3]
    assert math.degrees(box[4]) == pytest.approx(26.6, abs=0.1)


def test_any_affine_map_gives_the_least_box_of_the_moved_corners():
    rng = np.random.default_rng(1)
    boxes = Boxes.from_quads(corners(rng.uniform([0, 0, 1, 1, -4], [99, 99, 50, 50, 4], (50, 5))))
    for matrix in rng.normal(size=(20, 2, 3)):
        moved = boxes.transformed(matrix)
        assert paired_iou(moved.xywha, min_area_boxes(moved.quads)) == pytest.approx(1)


def test_upright_boxes_stay_upright_when_scaled_and_flipped():
    moved = Boxes.from_bounds([[0, 0, 10, 30]]).transformed([[-2, 0, 100], [0, 3, 0]])
    np.testing.assert_allclose(moved.xywha, [[90, 45, 20, 90, 0]], atol=1e-12)


def test_fields_travel_together():
    drawn = Boxes.from_quads([[[0, 0], [9, 1], [8, 5], [1, 4]]], labels=[2], scores=[0.5], difficult=[True])
    boxes = Boxes.concatenate([Boxes.from_bounds([[1, 2, 5, 4]]), Boxes.empty(), drawn])
    assert boxes.bounds.tolist() == boxes.upright().bounds.tolist() == [[1, 2, 5, 4], [0, 0, 9, 5]]
    for last in (boxes[1], boxes[[1]], boxes[1:], boxes[boxes.difficult]):
        assert (last.labels.tolist(), last.scores.tolist(), last.quads.tolist()) == ([2], [0.5], drawn.quads.tolist())
    with pytest.raises(LookdownError, match="`labels`"):
        Boxes(boxes.xywha, labels=[1])


def test_no_boxes():
    for none in (Boxes.concatenate([]), Boxes.from_quads([]), Boxes.from_bounds([]), Boxes([[1, 1, 1, 1, 0]])[[]]):
        assert len(none.transformed(np.eye(2, 3)).upright()) == 0
        assert none.outlines.shape == (0, 4, 2)


def test_the_container_needs_no_numba():
    code = "import sys, lookdown.geometry as g; g.Boxes([[1] * 5]).upright(); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_later_process_runs_the_cached_kernels_without_the_compiler():
    calls = "b = g.Boxes.from_quads(g.corners([[1] * 5] * 2)); assert len(g.nms(b.xywha, b.scores, 0.5)) == 1"
    code = f"import sys, lookdown.geometry as g; {calls}; print('numba.np.arraymath' in sys.modules)"
    outputs = [subprocess.check_output([sys.executable, "-c", code], text=True) for _ in range(2)]
    assert outputs[1] == "False\n"
