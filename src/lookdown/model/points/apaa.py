"""The assigners of Oriented RepPoints: the site whose initial points learn an object, and the sites that refine it.

The second is adaptive points assessment and assignment (APAA), which DDA replaces. Both run on the host.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Floats, Indices, bounds_pairs, corners, hull_overlap, min_area_boxes
from lookdown.geometry.arrays import ranks_within
from lookdown.model.grid import sites_around
from lookdown.model.targets import Targets

CANDIDATE_IOU = 0.1
PER_LEVEL, KEPT_SHARE = 6, 0.4
STAGE_WEIGHTS = (0.2, 0.8)
"""Of the initial and of the refined points, in a candidate's quality."""
CROP_GAP = 1e5
"""Crops are laid this far apart, so that one search finds the overlaps of the whole batch."""


def initial_sites(targets: Targets, strides: Sequence[int]) -> tuple[Indices, Indices]:
    """Each object's nearest site on the level where its bounds are 4 to 8 cells across; the nearer of two wins it.

    Returns rows of the flattened pyramid, and their objects.
    """
    sides = targets.boxes.upright().xywha[:, 2:4]
    level = np.maximum(np.searchsorted(strides, np.sqrt(sides.prod(1)) / 4, "right") - 1, 0)
    rows, offsets = (array[np.arange(len(level)), level, 0] for array in sites_around(targets, strides, 0))
    owner = np.flatnonzero(ranks_within(rows, np.hypot(*(offsets / sides).T)) == 0)
    return rows[owner], owner


def candidate_sites(points: Floats, image: Indices, targets: Targets) -> tuple[Indices, Indices]:
    """Sites whose (N, 9, 2) initial hull overlaps their best object enough, and each object's best sites if any do."""
    points = np.nan_to_num(points, posinf=0, neginf=0)
    apart = CROP_GAP * np.array([1, 0, 1, 0])
    bounds = np.hstack([points.min(1), points.max(1)]) + image[:, None] * apart
    site, owner = bounds_pairs(bounds, targets.boxes.bounds + targets.image[:, None] * apart)
    iou, _ = hull_overlap(points[site], targets.boxes.corners[owner])
    best = np.zeros(len(targets.boxes))
    np.maximum.at(best, owner, iou)
    claimed = (iou == best[owner]) & (iou > 0)
    kept = (ranks_within(site, -iou - claimed) == 0) & (claimed | (iou >= CANDIDATE_IOU))
    return site[kept], owner[kept]


def outline_distance(first: Floats, second: Floats) -> Floats:
    """(N,): the mean distance from a point of one (N, 4, 2) outline to the nearest of the other, both ways round."""
    share = np.linspace(0, 1, 10)[:, None, None, None]
    a, b = (
        torch.from_numpy((1 - share) * quads + share * np.roll(quads, -1, 1)).transpose(0, 1).flatten(1, 2)
        for quads in (first, second)
    )
    distances = torch.cdist(a, b)  # (N, 40, 40)
    return np.asarray((distances.amin(1).mean(1) + distances.amin(2).mean(1)) / 2)


def feature_spread(features: Tensor) -> Tensor:
    """(N,): how far, in 1 - cosine, the least typical of (N, 9, C) point features is from their mean."""
    features = features.float()
    return (1 - torch.cosine_similarity(features, features.mean(1, keepdim=True), 2)).amax(1)


def quality(focal: Floats, stages: Sequence[Floats], spread: Floats, quads: Floats) -> Floats:
    """(N,) for candidates with their class loss, initial and refined points, and objects. Lower is better."""
    total = focal + 0.1 * spread
    for weight, points in zip(STAGE_WEIGHTS, stages, strict=True):
        orientation = 0.3 * 0.05 * outline_distance(corners(min_area_boxes(points)), quads)
        total = total + weight * (1 - hull_overlap(points, quads)[1] + orientation)
    return total


def best_candidates(cost: Floats, owner: Indices, stride: Indices) -> Indices:
    """Which candidates become positives: of each object's best six a level, the best two fifths."""
    pooled = np.flatnonzero(ranks_within(owner * (stride.max(initial=0) + 1) + stride, cost) < PER_LEVEL)
    counts = np.bincount(owner[pooled])[owner[pooled]]
    return np.asarray(pooled[ranks_within(owner[pooled], cost[pooled]) < np.ceil(KEPT_SHARE * counts)])
