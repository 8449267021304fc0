"""Losses on point sets. Coordinates are measured from the object's centre, in units of the root of its area."""

import math

import torch
from torch import Tensor

DIRECTIONS = [(math.cos(turn * math.pi / 4), math.sin(turn * math.pi / 4)) for turn in range(8)]


def chamfer(points: Tensor, peaks: Tensor) -> Tensor:
    """Eq. 5 between (N, K, 2) points and (N, M, 2) peaks, of which NaN ones are missing. Zero without any peak."""
    present = ~peaks[..., 0].isnan()
    squared = (points[:, :, None] - peaks.nan_to_num()[:, None]).square().sum(3)
    to_peaks = squared.masked_fill(~present[:, None], 1e6).amin(2).mean(1)
    to_points = (squared.amin(1) * present).sum(1) / present.sum(1).clamp(min=1)
    return (to_peaks + to_points) * present.any(1)


def corner_distance(points: Tensor, corners: Tensor) -> Tensor:
    """How far the eight outer points of (N, 9, 2) are from their corners of (N, 4, 2), on average.

    Point j belongs to the corner that lies furthest in direction j. Hull GIoU moves only the points on the hull,
    and leaves a near-square object's points on a circle, which has no angle; this moves all of them, into corners.
    A point whose direction is square to a side has two such corners, so its pull fades there and nothing jumps.
    """
    directions = points.new_tensor(DIRECTIONS)
    sides = torch.nn.functional.normalize(corners[:, 1:3] - corners[:, :2], dim=2)
    cosines = directions @ sides.transpose(1, 2)  # (N, 8, 2), with the box's two axes
    owner = (directions @ corners.transpose(1, 2)).argmax(2)
    miss = points[:, :8] - corners.gather(1, owner[..., None].expand(-1, -1, 2))
    return ((miss @ sides.transpose(1, 2)).abs() * (2 * cosines.abs()).clamp(max=1).square()).sum(2).mean(1)


def quad_distance(quads: Tensor, corners: Tensor) -> Tensor:
    """The mean distance between the corners of two (N, 4, 2) clockwise quadrilaterals, paired in the nearest way."""
    return torch.stack([(quads - corners.roll(shift, 1)).norm(dim=2).mean(1) for shift in range(4)]).amin(0)
