"""Adaptive training sample selection, GFL's label assigner. Its cost grows with the objects alone."""

from collections.abc import Sequence

import numpy as np

from lookdown.geometry import Indices
from lookdown.geometry.arrays import ranks_within
from lookdown.model.grid import sites_around
from lookdown.model.points.dda import match
from lookdown.model.targets import Targets

NEAREST = 9
MARGIN = 0.01
"""A positive lies at least this many pixels inside its object."""


def assign(targets: Targets, strides: Sequence[int], anchor: float, rescue: bool) -> tuple[Indices, Indices]:
    """The positive sites, as rows of the flattened pyramid, and their objects. An anchor is `anchor` strides wide.

    ATSS leaves an object without any site if none lies inside it, or if its neighbours win them all.
    With `rescue`, such an object gets a near one on the finest level.
    """
    if not len(targets.boxes):
        return targets.image, targets.image
    rows, offsets = sites_around(targets, strides, 4)
    distance = np.hypot(offsets[..., 0], offsets[..., 1])
    order = np.argsort(distance, axis=2, kind="stable")[..., :NEAREST]
    rows, distance = np.take_along_axis(rows, order, 2), np.take_along_axis(distance, order, 2)
    gaps = np.abs(np.take_along_axis(offsets, order[..., None], 2))  # (G, L, 9, 2)

    sides, side = targets.boxes.upright().xywha[:, None, None, 2:4], anchor * np.array(strides)[:, None, None]
    common = np.clip((sides + side) / 2 - gaps, 0, np.minimum(sides, side)).prod(3)
    iou, real = common / (sides.prod(3) + side[..., 0] ** 2 - common), np.isfinite(distance)
    threshold = iou.mean((1, 2), where=real, keepdims=True) + iou.std((1, 2), ddof=1, where=real, keepdims=True)
    positive = (iou >= threshold) & (gaps < sides / 2 - MARGIN).all(3)
    positive[positive] = ranks_within(rows[positive], -iou[positive]) == 0
    site, owner = rows[positive], positive.nonzero()[0]
    if not rescue or positive.any((1, 2)).all():
        return site, owner

    # One site for every object at once, so that no rescue takes another object's last.
    cost = np.where(
        positive, 0, np.minimum(1 + (distance / strides[0]) ** 2 + 10 * np.arange(len(strides))[:, None], 50)
    )
    sure, sure_owner = match(rows.reshape(len(rows), -1), cost.reshape(len(rows), -1), 1)
    others = ~np.isin(site, sure)
    return np.concatenate([sure, site[others]]), np.concatenate([sure_owner, owner[others]])
