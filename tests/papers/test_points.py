"""The equations of Saliency-Guided RepPoints and of its baseline."""

import itertools
import math

import numpy as np
import pytest
import shapely
import torch
from scipy.optimize import linear_sum_assignment
from support.heads import all_sites, targets_of
from torchvision.ops import deform_conv2d

from lookdown.geometry import Boxes, corners
from lookdown.model.losses import Losses
from lookdown.model.points import apaa, dda
from lookdown.model.points.dense import GRID, Deformable, DensePointHead
from lookdown.model.points.losses import chamfer
from lookdown.model.points.rectangle import enclosing_boxes
from lookdown.model.points.saliency import saliency_peaks, spectral_residual
from lookdown.model.sites import Sites, flatten
from lookdown.model.spec import HeadSpec
from lookdown.training.papers import LOSSES

UNIT = np.array(GRID)
"""A 3×3 grid that fills the square from -1 to 1."""


def test_deformable_sampling_is_torchvisions_in_values_and_gradients():
    torch.manual_seed(0)
    layer, strides, sizes = Deformable(4, 5), (8, 16), [(6, 7), (3, 4)]
    levels = [torch.randn(2, 4, *size, requires_grad=True) for size in sizes]
    offsets = [(2.5 * torch.randn(2, 18, *size)).requires_grad_() for size in sizes]  # many fall outside the map
    sites = Sites.at(torch.arange(2 * (42 + 12)), levels, strides)
    points = flatten(offsets).view(-1, 9, 2) * sites.stride[:, None, None]
    ours = layer(flatten(levels), sites, points)

    def reference(level, offset):  # torchvision counts (y, x) from the taps of a plain convolution
        from_taps = (offset.unflatten(1, (9, 2)) - torch.tensor(GRID)[..., None, None]).flip(2).flatten(1, 2)
        return deform_conv2d(level, from_taps, layer.weight.view(5, 3, 3, 4).permute(0, 3, 1, 2), padding=1)

    theirs, probe = flatten(list(map(reference, levels, offsets))), torch.randn_like(ours)
    assert torch.allclose(ours, theirs, atol=1e-6)
    gradients = (torch.autograd.grad(out, [layer.weight, *levels, *offsets], probe) for out in (ours, theirs))
    for own, wanted in zip(*gradients, strict=True):
        assert wanted.abs().max() > 0.01
        assert torch.allclose(own, wanted, atol=1e-4)
    with torch.no_grad():
        assert torch.allclose(layer(flatten(levels), sites, points), theirs, atol=1e-6)


def test_enclosing_boxes_are_shapelys():
    points = np.random.default_rng(0).normal(0, (30, 10), (60, 9, 2))
    ours = shapely.polygons(corners(enclosing_boxes(torch.tensor(points)).numpy()))
    sets = shapely.multipoints(points)
    assert np.allclose(shapely.area(ours), shapely.area(shapely.minimum_rotated_rectangle(sets)), rtol=2e-3)
    assert shapely.covers(shapely.buffer(ours, 1e-6), sets).all()


def test_saliency_is_opencvs():
    y, x = np.mgrid[:64, :64]
    disc, bar = (x - 20) ** 2 + (y - 41) ** 2 < 30, (abs(x - 45) < 3) & (abs(y - 18) < 8)
    saliency = spectral_residual(((x * 7 + y * 13 + x * y) % 23 + 60 + 120 * disc + 90 * bar).astype(np.uint8))
    # From StaticSaliencySpectralResidual of opencv-contrib 5.1.0.
    expected = [
        [0.17123, 0.10134, 0.04732, 0.08028, 0.14987],
        [0.04395, 0.04500, 0.05215, 0.13644, 0.04449],
        [0.08070, 0.08888, 0.05711, 0.06544, 0.16107],
        [0.12335, 0.51574, 0.03361, 0.10581, 0.09997],
        [0.04509, 0.03646, 0.05780, 0.06075, 0.03465],
    ]
    assert np.allclose(saliency[2::15, 2::15], expected, atol=2e-4)
    assert (saliency.mean(), saliency[36, 22]) == pytest.approx((0.106905, 1), abs=1e-4)


def test_the_strongest_peak_is_on_the_mark_in_box_coordinates():
    pixels, box = np.full((160, 160, 3), 80, np.uint8), np.array([80, 80, 100, 60, math.pi / 2])
    assert np.isnan(saliency_peaks(pixels, box)).all()
    pixels[103:107, 63:67] = 255  # 25 along the box, which points down, and 15 across it
    assert saliency_peaks(pixels, box)[0] == pytest.approx([0.25, 0.25], abs=0.04)


def test_chamfer_distance_by_hand():
    points, gone = torch.tensor([[[0.0, 0], [2, 0]]] * 2), [math.nan] * 2
    peaks = torch.tensor([[[0, 1], [2, 2], [5, 0], gone], [gone] * 4])
    assert chamfer(points, peaks).tolist() == pytest.approx([(1 + 4) / 2 + (1 + 4 + 9) / 3, 0])


@pytest.mark.parametrize(
    ("weight", "expected"),
    [
        ("class_cost", 0.25 * 0.2**2 * -math.log(0.8) - 0.75 * 0.8**2 * -math.log(0.2)),
        ("overlap_cost", 1 - 1 / 3),
        ("centre_cost", 0.5 - 1 / 18),
        ("repulsion_cost", math.exp(-1.5 * np.mean([math.dist(*p) ** 2 for p in itertools.combinations(UNIT / 2, 2)]))),
    ],
)
def test_each_dda_cost_by_hand(weight, expected):
    """The points fill a square of the object's size, half a side to its right."""
    weights = dict.fromkeys(("class_cost", "overlap_cost", "centre_cost", "repulsion_cost"), 0) | {weight: 3}
    cost = dda.matching_cost(
        np.array([0.8]), 10 * UNIT[None] + (60, 50), Boxes([[50, 50, 20, 20, 0]]), Losses(**weights)
    )
    assert cost == pytest.approx([3 * expected])


@pytest.mark.parametrize("matches", [1, 2])
def test_dda_finds_the_hungarian_optimum(matches):
    cost = np.random.default_rng(matches).integers(-2000, 9000, (5, 12)) / 1000
    site, owner = dda.match(np.tile(np.arange(12), (5, 1)), cost, matches)
    seats = cost.repeat(matches, 0)
    assert (len(set(site)), np.bincount(owner).tolist()) == (5 * matches, [matches] * 5)
    assert cost[owner, site].sum() == pytest.approx(seats[linear_sum_assignment(seats)].sum())


def test_dda_looks_near_the_object_where_levels_round_up():
    strides = (8, 16, 32, 64, 128)
    sites, targets = all_sites(800, 800, strides), targets_of([[300, 500, 400, 300, 0]], 800, 800, images=[1], batch=2)
    near = sites[dda.nearby_sites(targets, strides, 5)[0] - len(sites)]
    assert np.abs(near[:, :2] - (300, 500)).max() < 128
    assert set(near[:, 2]) <= {64, 128}


def test_initial_points_learn_at_one_site_on_the_objects_level():
    boxes = [[41, 43, 10, 10, 0], [70, 60, 64, 64, 0], [100, 30, 2000, 2000, 0], [41, 41, 10, 10, 0]]
    site, owner = apaa.initial_sites(targets_of(boxes), (8, 16, 32))
    assert owner.tolist() == [1, 2, 3]  # the first loses its site to the last
    assert all_sites(128, 128, (8, 16, 32))[site].tolist() == [[64, 64, 16], [96, 32, 32], [40, 40, 8]]


def test_candidates_overlap_enough_or_best_and_lie_in_the_same_crop():
    targets = targets_of([[50, 20, 20, 20, 0], [100, 90, 20, 20, 0], [20, 100, 8, 8, 0]], batch=2)
    squares = [(50, 20, 10), (55, 20, 10), (50, 20, 2), (100, 90, 2), (100, 90, 1), (20, 50, 10), (50, 20, 10)]
    points = np.array([UNIT * half + (x, y) for x, y, half in squares])
    site, owner = apaa.candidate_sites(points, np.array([0] * 6 + [1]), targets)
    assert dict(zip(site, owner, strict=True)) == {0: 0, 1: 0, 3: 1}


def test_apaa_quality_by_hand():
    quad, exact = corners([[0, 0, 18, 18, 0]]), 9 * UNIT[None]
    larger = corners([[0, 0, 22, 22, 0]])
    samples = [np.concatenate([np.linspace(q[0, i - 1], q[0, i], 10) for i in range(4)]) for q in (quad, larger)]
    apart = np.linalg.norm(samples[0][:, None] - samples[1], axis=2)
    outline = (apart.min(0).mean() + apart.min(1).mean()) / 2
    cost = apaa.quality(np.array([0.3]), [exact, 11 * UNIT[None]], np.array([0.5]), quad)
    assert cost == pytest.approx([0.3 + 0.05 + 0.8 * (1 - 18**2 / 22**2 + 0.015 * outline)], abs=1e-6)
    assert apaa.feature_spread(torch.tensor([[[3.0, 0], [0, 4]]])).item() == pytest.approx(1 - 0.6)


def test_apaa_keeps_two_fifths_of_the_best_six_a_level():
    owner, stride = np.array([0] * 12 + [1]), np.array([8] * 10 + [16] * 2 + [8])
    cost = np.array([9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 2.5, 20, 99])
    assert apaa.best_candidates(cost, owner, stride).tolist() == [7, 8, 9, 10, 12]  # ⌈0.4 × 8⌉ and ⌈0.4⌉


def test_the_whole_dense_loss_by_hand():
    """Every site says p = 0.5 and the base grid, 16 pixels wide, around an object of 8 with one central peak."""
    head = DensePointHead(HeadSpec("dense-points", 4, 1, base_offset=True), 4, (8,), 1)
    for weight in head.output_weights():
        torch.nn.init.zeros_(weight)
    terms = head.loss([torch.ones(1, 4, 8, 8)], None, targets_of([[24, 24, 8, 8, 0]], 64, 64), LOSSES)
    stray = 0.2 * (0.5 + math.sqrt(0.5)) / 2  # eight points lie outside, by half of two strides or its diagonal
    expected = {"classes": math.log(2) * 0.25 * (63 * 0.75 + 0.25), "init": 0.375 * 0.75, "refine": 0.75}
    expected |= {"border": (0.05 + 0.1) * stray, "guidance": 0.2 * 12 / 9}
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected, 1e-4)
