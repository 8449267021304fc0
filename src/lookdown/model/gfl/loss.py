"""Training a GFL head: quality focal loss, GIoU and distribution focal loss at the sites that ATSS picks."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lookdown.model.gfl import atss
from lookdown.model.grid import to_device
from lookdown.model.losses import Losses, quality_focal
from lookdown.model.sites import Sites
from lookdown.model.targets import Targets

if TYPE_CHECKING:
    from lookdown.model.gfl.heads import GflHead


def side_overlap(ours: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and GIoU (N,) of paired boxes, each as (N, 4) distances left, up, right and down from one point."""

    def area(reach: Tensor) -> Tensor:
        width, height = (reach[:, :2] + reach[:, 2:]).clamp(min=0).unbind(1)
        return width * height

    common, enclosure = area(ours.minimum(truth)), area(ours.maximum(truth)).clamp(min=1e-9)
    union = (area(ours) + area(truth) - common).clamp(min=1e-9)
    return common / union, common / union - 1 + union / enclosure


def distribution_focal(sides: Tensor, target: Tensor) -> Tensor:
    """(N,) for (N, 4, bins) logits: cross-entropy against the two bins around each (N, 4) target, by their nearness."""
    bins = torch.arange(sides.shape[2], device=sides.device)
    shares = (1 - (target.clamp(0, len(bins) - 1.1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * sides.log_softmax(2)).sum(2).mean(1)


def gfl_loss(head: "GflHead", levels: list[Tensor], targets: Targets, recipe: Losses) -> dict[str, Tensor]:
    table, logits = head.scan(levels)
    site, owner = atss.assign(targets, head.strides, recipe.anchor, recipe.rescue)
    known = targets.known(head.strides)
    known[site] = True
    sites = Sites.at(to_device(site, logits), levels, head.strides)
    sides = head.sides(table.index_select(0, sites.rows))

    bounds = to_device(targets.boxes.bounds[owner], logits)
    truth = torch.cat([sites.centre - bounds[:, :2], bounds[:, 2:] - sites.centre], 1) / sites.stride[:, None]
    iou, giou = side_overlap(head.distances(sides), truth)
    quality = torch.zeros_like(logits)
    quality[sites.rows, to_device(targets.boxes.labels[owner], logits)] = iou.detach()
    weight = logits.detach()[sites.rows].amax(1).sigmoid()
    weight = weight / weight.sum().clamp(min=1)
    positives = int(np.maximum(np.bincount(targets.image[owner], minlength=len(targets.ignore)), 1).sum())
    return {
        "classes": recipe.classes
        * (quality_focal(logits, quality).sum(1) * to_device(known, logits)).sum()
        / positives,
        "box": recipe.box * (weight * (1 - giou)).sum(),
        "distribution": recipe.distribution * (weight * distribution_focal(sides, truth + head.inset)).sum(),
    }
