import math

import numpy as np
import pytest
import shapely
import torch

from lookdown.geometry import corners, hull_overlap
from lookdown.geometry.giou import hull_giou


def reference(points, quads):
    hulls, targets = shapely.convex_hull(shapely.multipoints(points)), shapely.polygons(quads)
    common = shapely.area(shapely.intersection(hulls, targets, grid_size=1e-9))
    union = shapely.area(hulls) + shapely.area(targets) - common
    enclosure = shapely.area(shapely.convex_hull(shapely.multipoints(np.concatenate([points, quads], 1))))
    return common / union, common / union - 1 + union / enclosure


def scattered(count):
    rng = np.random.default_rng(0)
    quads = corners(rng.uniform([-20, -20, 5, 5, -4], [20, 20, 60, 30, 4], (count, 5)))
    quads[::2] = quads[::2, ::-1]
    return rng.normal(0, 12, (count, 9, 2)) + 300, quads + 300


def on_a_lattice(count, angle=0.0):
    """Repeated and collinear points, and edges on the quad's edges, in every combination."""
    rng = np.random.default_rng(1)
    points = rng.integers(0, rng.integers(1, 6, (count, 1, 2)), (count, 9, 2))
    quads = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rng.integers(1, 4, (count, 1, 2))
    turn = 7.3 * np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    return points @ turn, (quads + rng.integers(-1, 2, (count, 1, 2))) @ turn


@pytest.mark.parametrize(
    "points, quads", [scattered(300), *(on_a_lattice(500, angle) for angle in (0, 0.4, math.pi / 4, math.pi / 2))]
)
def test_values_agree_with_shapely_and_gradients_are_bounded(points, quads):
    expected = reference(points, quads)
    np.testing.assert_allclose(hull_overlap(points, quads), expected, atol=1e-7)
    for dtype, tolerance in ((torch.float64, 1e-7), (torch.float32, 1e-4)):
        moving = torch.tensor(points, dtype=dtype, requires_grad=True)
        iou, giou = hull_giou(moving, torch.tensor(quads))
        np.testing.assert_allclose([iou.detach().numpy(), giou.detach().numpy()], expected, atol=tolerance)
        giou.sum().backward()
        assert moving.grad.abs().max() < 1


def test_gradients_agree_with_finite_differences():
    points, quads = map(torch.tensor, scattered(12))
    assert torch.autograd.gradcheck(lambda moving: hull_giou(moving, quads), points.requires_grad_())


def test_gradients_with_edges_parallel_to_the_quads():
    quads = torch.tensor(corners([[0, 0, 10, 10, 0]] * 3))
    points = torch.tensor(corners([[1, 1, 4, 4, 0], [4, 3, 8, 8, 0], [0, 20, 4, 4, 0]]))
    assert torch.autograd.gradcheck(lambda moving: hull_giou(moving, quads), points.requires_grad_())


def test_a_turned_square_loses_more_than_a_perfect_match():
    square, turned = torch.tensor(corners([[0, 0, 40, 40, 0], [0, 0, 40, 40, math.pi / 4]]))[:, None]
    assert [value.item() for value in hull_giou(square, square)] == pytest.approx([1, 1])
    iou, giou = hull_giou(turned, square)
    assert iou.item() == pytest.approx(math.sqrt(0.5)) and giou < iou


def test_shapes_without_area():
    quads = corners([[0, 0, 0, 0, 0], [0, 0, 10, 0, 0], [0, 0, 10, 0, 0.5]] * 2)
    points = np.concatenate([np.zeros((3, 9, 2)), np.random.default_rng(0).normal(size=(3, 9, 2))])
    moving = torch.tensor(points, dtype=torch.float32, requires_grad=True)
    iou, giou = hull_giou(moving, torch.tensor(quads))
    giou.sum().backward()
    assert iou.max() < 1e-6 and giou.abs().max() <= 1 and moving.grad.isfinite().all()
    assert hull_overlap(points, quads)[0] == pytest.approx(0)


def test_descent_reaches_a_distant_quad():
    quads = torch.tensor(corners([[6, 4, 8, 3, 0.6]]), dtype=torch.float32)
    ring = torch.arange(9) * 2 * math.pi / 9
    points = torch.stack([ring.cos(), ring.sin()], 1)[None].requires_grad_()
    for step in range(300):
        iou, giou = hull_giou(points, quads)
        (slope,) = torch.autograd.grad(giou.sum(), points)
        points.data += 0.3 * (1 - step / 300) * slope / slope.norm()
    assert iou.item() > 0.8


def test_half_precision_no_sets_and_no_values_read_back():
    points, quads = map(torch.tensor, scattered(4))
    assert hull_giou(points.bfloat16(), quads)[1].dtype == torch.float32
    assert hull_giou(points[:0].requires_grad_(), quads[:0])[1].shape == (0,)
    # Meta tensors have no values, so any operation that would wait for a GPU raises.
    assert hull_giou(points.to("meta").requires_grad_(), quads.to("meta"))[1].shape == (4,)
