"""Dynamic dual-domain alignment, the label assigner of Saliency-Guided RepPoints (eqs. 10 to 13).

It runs on the host, on pairs of an object and a nearby site, so its cost grows with the objects alone.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from lookdown.geometry import Boxes, Floats, Indices, hull_overlap, min_area_boxes
from lookdown.model.grid import sites_around
from lookdown.model.losses import Losses
from lookdown.model.targets import Targets

CELLS_PER_OBJECT = 4.0
"""An object belongs to the level on which it is about this many cells across."""
REPULSION = 1.5
"""α of eq. 12."""


def nearby_sites(targets: Targets, strides: Sequence[int], count: int) -> Indices:
    """(G, count) rows of the flattened pyramid: sites near each object's centre and axis, on or next to its level."""
    rows, offsets = sites_around(targets, strides, 2)  # (G, levels, 25)
    width, height, angle = np.moveaxis(targets.boxes.xywha[:, None, None, 2:], -1, 0)
    outside, step = np.isinf(offsets).any(-1), np.array(strides)[:, None]
    offset = np.nan_to_num(offsets, posinf=0) @ [1, 1j] * np.exp(-1j * angle)  # in the object's frame
    wanted = np.clip(np.sqrt(width * height) / CELLS_PER_OBJECT, strides[0], strides[-1])
    distance = 16 * ((offset.real / (width + step)) ** 2 + (offset.imag / (height + step)) ** 2)
    distance += 0.25 * np.abs(offset / step) ** 2 + 2 * np.log2(wanted / step) ** 2
    flat = len(rows), rows.shape[1] * rows.shape[2]
    order = np.argsort(np.where(outside, np.inf, distance).reshape(flat), axis=1, kind="stable")
    return np.take_along_axis(rows.reshape(flat), order[:, :count], 1)


def assign(nearby: Indices, scores: Floats, points: Floats, truth: Boxes, recipe: Losses) -> tuple[Indices, Indices]:
    """The positive sites among each object's (G, n) nearby ones, and their objects."""
    site, pairs = nearby.ravel(), truth[np.repeat(np.arange(len(truth)), nearby.shape[1])]
    cost = matching_cost(scores[site, pairs.labels], points[site], pairs, recipe)
    return match(nearby, cost.reshape(nearby.shape), recipe.matches)


def matching_cost(scores: Floats, points: Floats, truth: Boxes, recipe: Losses) -> Floats:
    """Eq. 11 for N pairs: (N,) scores of the object's class and (N, K, 2) points in pixels. Lower is better.

    Distances are in units of the square root of the object's area, which keeps every term alive at any size.
    """
    p = np.clip(scores, 1e-6, 1 - 1e-6)
    focal = -0.25 * (1 - p) ** 2 * np.log(p) + 0.75 * p**2 * np.log1p(-p)
    _, giou = hull_overlap(points, truth.corners)
    size = np.sqrt(truth.xywha[:, 2] * truth.xywha[:, 3])
    miss, beta = np.abs(min_area_boxes(points)[:, :2] - truth.xywha[:, :2]) / size[:, None], 1 / 9
    centre = np.where(miss < beta, miss**2 / (2 * beta), miss - beta / 2).sum(1)
    # Eq. 12, with the sign that makes a collapsed set dear. The mean squared distance over pairs is 2 × the variance.
    repulsion = np.exp(-REPULSION * 2 * points.var(1, ddof=1).sum(1) / size**2)
    return np.asarray(
        recipe.class_cost * focal
        + recipe.overlap_cost * (1 - giou)
        + recipe.centre_cost * centre
        + recipe.repulsion_cost * repulsion
    )


def match(sites: Indices, cost: Floats, matches: int) -> tuple[Indices, Indices]:
    """Eq. 13: give each object up to `matches` of its (G, n) candidate sites, each site once, at least total cost.

    Returns the matched sites and their objects. In a crowd, every object gets one site before any gets a second.
    """
    objects, choices = sites.shape
    if not objects:
        return sites.ravel(), sites.ravel()
    distinct, column = np.unique(sites, return_inverse=True)
    # Whole numbers keep the solver's comparisons exact, and it reads a zero as no edge.
    weight = np.rint(1000 * np.clip(np.nan_to_num(cost, nan=50), -50, 50)) + 50_001
    seats = objects * matches
    owner, turn = np.divmod(np.arange(seats), matches)
    # Each seat may also stay empty, at a price that falls with its turn.
    columns = np.column_stack([column.reshape(sites.shape)[owner], len(distinct) + np.arange(seats)])
    weights = np.column_stack([weight[owner], 200_000.0 * (matches - turn)])
    starts = np.arange(seats + 1, dtype=np.int32) * (choices + 1)
    graph = csr_array((weights.ravel(), columns.ravel().astype(np.int32), starts), (seats, len(distinct) + seats))
    seat, taken = min_weight_full_bipartite_matching(graph)
    filled = taken < len(distinct)
    return distinct[taken[filled]], owner[seat[filled]]
