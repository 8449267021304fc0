"""Training the sparse head: which sites are looked at, which of them are positive, and what each should say."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Boxes, min_area_boxes, paired_iou
from lookdown.geometry.giou import hull_giou
from lookdown.model.grid import to_device, to_host
from lookdown.model.losses import Losses, quality_focal
from lookdown.model.points import dda
from lookdown.model.points.losses import chamfer, corner_distance, quad_distance
from lookdown.model.points.refinements import CORNERS
from lookdown.model.sites import Sites
from lookdown.model.targets import Targets

if TYPE_CHECKING:
    from lookdown.model.points.sparse import SparsePointHead

HARD_SHARE = 0.03
"""The share of all sites that are refined for their high score alone: they are what detection will have to reject."""
LEAST_QUALITY = 0.1
"""The class target of a matched site whose box still misses its object."""


def sparse_loss(
    head: "SparsePointHead", levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses
) -> dict[str, Tensor]:
    table, logits = head.scan(levels)
    known, nearby = targets.known(head.strides), dda.nearby_sites(targets, head.strides, recipe.candidates)
    others = known.copy()
    others[nearby] = False
    ranking = logits.detach().amax(1).masked_fill(~to_device(others, table), -torch.inf)
    rows = np.union1d(nearby, ranking.topk(int(HARD_SHARE * len(logits)) + 1).indices.cpu().numpy())
    sites = Sites.at(to_device(rows, table), levels, head.strides, pixels)
    stages = head.refine(table, logits, sites)

    # From here on a site is an index into `rows`.
    with torch.autocast(table.device.type, enabled=False):
        points = torch.stack([stage.points for stage in stages]) + sites.centre[:, None]  # (stages, N, 9, 2)
        scores, last = to_host(head.scores(stages)), to_host(points[-1])
        site, owner = dda.assign(np.searchsorted(rows, nearby), scores, last, targets.boxes, recipe)
        matched, quality = targets.boxes[owner], np.zeros(scores.shape)
        quality[site, matched.labels] = paired_iou(min_area_boxes(last[site]), matched.xywha).clip(LEAST_QUALITY)
        known[rows[site]] = True

        wanted, counts = to_device(quality, table), to_device(known, table).float()
        coarse = quality_focal(logits, torch.zeros_like(logits).index_copy_(0, sites.rows, wanted)).sum(1) @ counts
        fine = [quality_focal(stage.logits, wanted).sum(1) @ counts[sites.rows] for stage in stages[1:]]
        terms = _placement(points.index_select(1, to_device(site, table)), matched, targets.peaks[owner], recipe)
        terms["classes"] = recipe.classes * (coarse + torch.stack(fine).mean())
    return {name: term / max(len(site), 1) for name, term in terms.items()}


def _placement(points: Tensor, truth: Boxes, peaks: np.ndarray, recipe: Losses) -> dict[str, Tensor]:
    """The summed losses of (stages, N, 9, 2) points against their N objects."""
    centre, size = truth.xywha[:, None, :2], np.sqrt(truth.xywha[:, 2] * truth.xywha[:, 3])[:, None, None]
    points = (points - to_device(centre, points)) / to_device(size, points)
    corners, guides = (to_device((places - centre) / size, points) for places in (truth.corners, peaks))
    giou = hull_giou(points.flatten(0, 1), corners.repeat(len(points), 1, 1))[1]
    overlap = (1 - giou).view(points.shape[:2]).sum(1)
    distances = [corner_distance(free, corners).sum() for free in points[:2]]
    distances += [quad_distance(boxed[:, CORNERS], corners).sum() for boxed in points[2:]]
    return {
        "init": recipe.init * overlap[0],
        "refine": recipe.refine * overlap[1:].mean(),
        "corners": recipe.corners * (distances[0] / 2 + torch.stack(distances[1:]).mean()),
        "guidance": recipe.guidance * chamfer(points[0], guides).sum(),
    }
