"""Training the sparse head: which sites are looked at, which of them are positive, and what each should say."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Boxes, Flags, Floats, Indices, min_area_boxes, overlaps, paired_iou
from lookdown.geometry.giou import hull_giou
from lookdown.model.grid import to_device, to_host
from lookdown.model.losses import Losses, quality_focal
from lookdown.model.points import dda
from lookdown.model.points.losses import chamfer, corner_distance, quad_distance
from lookdown.model.points.refinements import CORNERS
from lookdown.model.sites import Sites
from lookdown.model.targets import Alarms, Targets

if TYPE_CHECKING:
    from lookdown.model.points.sparse import SparsePointHead

PIXELS_A_NEGATIVE = 1600
"""For each so many, one site is refined as a negative. Most score highest, and are what detection has to reject."""
ROUND = 64
"""Negatives fill the sites up to a multiple of this. In bfloat16, a CPU compiles a kernel for each new count."""
TAIL = 0.8
"""The others reach this far down the ranking. A refinement that has never seen plain ground finds objects in it."""
NEAR_IOU = 0.3
"""A box that overlaps an object more than this is a box of it, whichever site it came from."""
ALARM = 0.15
"""The least score of a false alarm."""
CLASS_BALANCE = 0.5
"""At 0 every matched site counts the same, and at 1 every class of the batch."""
LEAST_QUALITY = 0.1
"""The class target of a matched site whose box still misses its object."""


def sparse_loss(
    head: "SparsePointHead", levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses
) -> dict[str, Tensor]:
    table, logits = head.scan(levels)
    known, nearby = targets.known(head.strides), dda.nearby_sites(targets, head.strides, recipe.candidates)
    near, wanted_negatives = np.unique(nearby), pixels[..., 0].numel() // PIXELS_A_NEGATIVE
    count = max(round((len(near) + wanted_negatives) / ROUND), len(near) // ROUND + 1) * ROUND - len(near)
    rows = np.union1d(near, _negatives(logits, known, near, count))
    sites = Sites.at(to_device(rows, table), levels, head.strides, pixels)
    stages = head.refine(table, logits, sites)

    # From here on a site is an index into `rows`.
    with torch.autocast(table.device.type, enabled=False):
        points = torch.stack([stage.points for stage in stages]) + sites.centre[:, None]  # (stages, N, 9, 2)
        scores, last = to_host(head.scores(stages)), to_host(points[-1])
        site, owner = dda.assign(np.searchsorted(rows, nearby), scores, last, targets.boxes, recipe)
        matched, boxes, quality = targets.boxes[owner], min_area_boxes(last), np.zeros(scores.shape)
        quality[site, matched.labels] = paired_iou(boxes[site], matched.xywha).clip(LEAST_QUALITY)
        images = sites.image.cpu().numpy()
        overlap = _overlap(boxes, images, targets, quality)
        unfounded = (scores * (overlap == 0)).max(1)
        false = (unfounded > ALARM) & known[rows]
        targets.alarms.append(Alarms(Boxes(boxes[false], scores=unfounded[false]), images[false]))
        weight, counts = np.bincount(matched.labels)[matched.labels] ** -CLASS_BALANCE, known.astype(float)
        counts[rows[site]] = len(site) * weight / weight.sum()

        # The first two stages say whether a site is matched. Box refinements cannot see that, and judge the box.
        wanted, seen, counted = (to_device(array, table) for array in (quality, overlap, counts))
        coarse = quality_focal(logits, torch.zeros_like(logits).index_copy_(0, sites.rows, wanted)).sum(1) @ counted
        fine = [quality_focal(stage.logits, seen if index else wanted) for index, stage in enumerate(stages[1:])]
        positive = to_device(site, table)
        terms = _placement(points.index_select(1, positive), matched, targets.peaks[owner], recipe)
        terms = {name: term @ counted[sites.rows[positive]] for name, term in terms.items()}
        terms["classes"] = recipe.classes * (coarse + torch.stack(fine).mean(0).sum(1) @ counted[sites.rows])
    return {name: term / max(len(site), 1) for name, term in terms.items()}


def _negatives(logits: Tensor, known: Flags, nearby: Indices, count: int) -> Indices:
    """Up to `count` rows away from the objects, by falling score: at first every one, then ever fewer."""
    others, ranked = known.copy(), np.argsort(-to_host(logits.amax(1)))
    others[nearby] = False
    ranked = ranked[others[ranked]]
    ranks = np.arange(count)
    ranks += ((ranks / count) ** 6 * max(TAIL * len(ranked) - count, 0)).astype(int)
    if not len(ranked):
        return np.zeros(1, np.int64)  # never none, which not every operator takes
    return ranked[ranks[ranks < len(ranked)]]


def _overlap(boxes: Floats, images: Indices, targets: Targets, least: Floats) -> Floats:
    """(N, classes): the IoU of each of (N, 5) boxes with its image's nearest object of each class, from `least` up."""
    i, j, iou = overlaps(boxes, targets.boxes.xywha)
    near, best = (iou > NEAR_IOU) & (images[i] == targets.image[j]), least.copy()
    np.maximum.at(best, (i[near], targets.boxes.labels[j[near]]), iou[near])
    return best


def _placement(points: Tensor, truth: Boxes, peaks: np.ndarray, recipe: Losses) -> dict[str, Tensor]:
    """The (N,) losses of (stages, N, 9, 2) points against their N objects."""
    centre, size = truth.xywha[:, None, :2], np.sqrt(truth.xywha[:, 2] * truth.xywha[:, 3])[:, None, None]
    points = (points - to_device(centre, points)) / to_device(size, points)
    corners, guides = (to_device((places - centre) / size, points) for places in (truth.corners, peaks))
    giou = hull_giou(points.flatten(0, 1), corners.repeat(len(points), 1, 1))[1]
    overlap = (1 - giou).view(points.shape[:2])
    distances = [corner_distance(free, corners) for free in points[:2]]
    distances += [quad_distance(boxed[:, CORNERS], corners) for boxed in points[2:]]
    return {
        "init": recipe.init * overlap[0],
        "refine": recipe.refine * overlap[1:].mean(0),
        "corners": recipe.corners * (distances[0] / 2 + torch.stack(distances[1:]).mean(0)),
        "guidance": recipe.guidance * chamfer(points[0], guides),
    }
