"""What an old branch owes its teacher, for each kind of head."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Boxes, nms
from lookdown.incremental.losses import class_distance, localisation_distance, point_distance, squared_error
from lookdown.incremental.selection import select
from lookdown.model.gfl.heads import GflHead
from lookdown.model.grid import to_device, to_host
from lookdown.model.losses import quality_focal
from lookdown.model.points.sparse import SparsePointHead
from lookdown.model.sites import Sites, flatten
from lookdown.training.recipe import Distillation

THINNING_IOU = 0.005


class Response(NamedTuple):
    """A head's dense answer to a batch."""

    head: Any
    """A GFL head, or a point head with its `refine`."""
    levels: list[Tensor]
    table: Any
    logits: Tensor
    pixels: Tensor | None = None


def distil(student: Response, teacher: Response, known: Tensor, recipe: Distillation) -> dict[str, Tensor]:
    """The weighted terms of eq. 1 for one branch. `known` (B, S) marks the sites that are not ignored."""
    rows = select(teacher.logits.sigmoid(), known, recipe)
    if isinstance(teacher.head, GflHead):
        classes = class_distance(student.logits[rows], teacher.logits[rows], recipe)
        boxes = _sides(student, teacher, known, recipe)
    else:
        classes, boxes = _stages(student, teacher, rows, recipe)
    terms = {"old classes": recipe.classes * classes, "old boxes": recipe.boxes * boxes}
    if recipe.features:
        ours, theirs = (flatten(side.levels)[known.flatten()].float() for side in (student, teacher))
        terms["old features"] = recipe.features * squared_error(ours, theirs)
    if recipe.anchor:
        misses = quality_focal(student.logits, teacher.logits.sigmoid())[known.flatten()]
        terms["anchor"] = recipe.anchor * misses.sum() / teacher.logits[rows].amax(1).sigmoid().sum().clamp(min=1)
    return terms


def _sides(student: Response, teacher: Response, known: Tensor, recipe: Distillation) -> Tensor:
    """LD where the teacher's own box logits stand out. ERD sums it over a batch of two."""
    theirs = teacher.head.sides(teacher.table)
    rows = select(theirs.flatten(1), known, recipe)
    if recipe.selection != "none":
        sites = Sites.at(rows, teacher.levels, teacher.head.strides)
        rows = rows[thinned(sites, teacher.head.distances(theirs[rows]) + teacher.head.inset, teacher.logits[rows])]
    weight = student.logits.detach()[rows].amax(1).sigmoid()
    return localisation_distance(student.head.sides(student.table[rows]), theirs[rows], weight) * 2 / len(known)


def thinned(sites: Sites, distances: Tensor, logits: Tensor) -> Tensor:
    """ERD's suppression among selected sites. It takes distances in strides for pixels, so it only thins neighbours."""
    bounds = to_host(torch.cat([sites.centre - distances[:, :2], sites.centre + distances[:, 2:]], 1))
    scores, labels = logits.max(1)
    groups = (sites.image * logits.shape[1] + labels).cpu().numpy()
    return to_device(np.sort(nms(Boxes.from_bounds(bounds).xywha, to_host(scores), THINNING_IOU, groups)), logits)


def _stages(student: Response, teacher: Response, rows: Tensor, recipe: Distillation) -> tuple[Tensor, Tensor]:
    """Classes and point sets, averaged over the head's stages. Points have no confidence, so scores select for both."""
    sites = Sites.at(rows, teacher.levels, teacher.head.strides, teacher.pixels)
    ours, theirs = (side.head.refine(side.table, side.logits, sites) for side in (student, teacher))
    if isinstance(student.head, SparsePointHead):
        # A box refinement numbers its points by the frame of those it is given, and that frame can jump.
        for index, refinement in enumerate(student.head.refinements[1:], 2):
            ours[index] = refinement(student.table, sites, student.table[sites.rows], theirs[index - 1].points)
    weight, pairs = teacher.head.scores(theirs).amax(1), list(zip(ours, theirs, strict=True))
    classes = [class_distance(own.logits, wanted.logits, recipe) for own, wanted in pairs]
    points = [point_distance(own.points, wanted.points, weight) for own, wanted in pairs]
    return torch.stack(classes).mean(), torch.stack(points).mean()
