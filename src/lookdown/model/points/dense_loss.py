"""Training the dense point head: Oriented RepPoints' losses, with SGR's guidance and either paper's assigner."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Indices
from lookdown.geometry.giou import hull_giou
from lookdown.model.grid import to_device, to_host
from lookdown.model.losses import Losses, focal
from lookdown.model.points import apaa, dda
from lookdown.model.points.losses import chamfer
from lookdown.model.sites import Sites, flatten
from lookdown.model.targets import Targets

if TYPE_CHECKING:
    from lookdown.model.points.dense import DensePointHead, Tables


def dense_loss(head: "DensePointHead", levels: list[Tensor], targets: Targets, recipe: Losses) -> dict[str, Tensor]:
    """Eqs. 6 to 9. The initial points of one site an object are held to its box and guided to its saliency peaks."""
    tables, logits = head.scan(levels)
    truth = targets.boxes
    with torch.no_grad():
        assigner = _by_dda if recipe.assigner == "dda" else _by_apaa
        site, owner = assigner(head, levels, tables, logits, targets, recipe)
    first_site, first_owner = apaa.initial_sites(targets, head.strides)
    sites, first = (Sites.at(to_device(rows, logits), levels, head.strides) for rows in (site, first_site))
    refined, initial = head.refine(tables, logits, sites)[-1].points, tables.points[first.rows]

    def placement(points: Tensor, at: Sites, objects: Indices) -> tuple[Tensor, Tensor, Tensor]:
        """Each point set's 1 - GIoU; the distances of its points from the centre if they lie outside; their count."""
        unit, box = 2 * at.stride[:, None, None], to_device(truth.xywha[objects], logits)[:, None]
        points = points + (at.centre[:, None] - box[..., :2])
        quads = to_device(truth.corners[objects], logits) - box[..., :2]
        outside = is_outside(points, box[..., 2:4], box[..., 4])
        stray = 0.2 * ((points / unit).norm(dim=2) * outside).sum(1)
        return 1 - hull_giou(points / unit, quads / unit)[1], stray, outside.sum(1)

    with torch.autocast(logits.device.type, enabled=False):
        known, positives = targets.known(head.strides), max(len(site), 1)
        known[site] = True
        wanted = torch.zeros_like(logits)
        wanted[sites.rows, to_device(truth.labels[owner], logits)] = 1
        overlap, stray, strays = placement(refined, sites, owner)
        first_overlap, first_stray, first_strays = placement(initial, first, first_owner)
        # The initial points' terms are means within each level, summed over the levels.
        on_level = (first.stride == first.stride.new_tensor(head.strides)[:, None]).float()
        per_level = on_level / on_level.sum(1, keepdim=True).clamp(min=1)
        first_border = (per_level @ first_stray / (on_level @ first_strays.float()).clamp(min=1)).sum()
        size = to_device(np.sqrt(truth.xywha[first_owner, 2:4].prod(1)), logits)[:, None, None]
        peaks = to_device(targets.peaks[first_owner], logits) - first.centre[:, None]
        return {
            "classes": recipe.classes * (focal(logits, wanted).sum(1) * to_device(known, logits)).sum() / positives,
            "init": recipe.init * (per_level @ first_overlap).sum(),
            "refine": recipe.refine * overlap.sum() / positives,
            "border": recipe.border * (first_border / 2 + stray.sum() / strays.sum().clamp(min=1) / positives),
            "guidance": recipe.guidance * chamfer(initial / size, peaks / size).sum() / max(len(first_site), 1),
        }


def is_outside(points: Tensor, sides: Tensor, angle: Tensor) -> Tensor:
    """Whether (..., 2) offsets from a box's centre lie outside it."""
    x, y = points.detach().unbind(-1)
    along, across = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    return (along.abs() > sides[..., 0] / 2) | (across.abs() > sides[..., 1] / 2)


def _by_dda(
    head: "DensePointHead", levels: list[Tensor], tables: "Tables", logits: Tensor, targets: Targets, recipe: Losses
) -> tuple[Indices, Indices]:
    nearby = dda.nearby_sites(targets, head.strides, recipe.candidates)
    rows, site = np.unique(nearby.ravel(), return_inverse=True)
    sites = Sites.at(to_device(rows, logits), levels, head.strides)
    stages = head.refine(tables, logits, sites)
    points, scores = to_host(stages[-1].points + sites.centre[:, None]), to_host(head.scores(stages))
    site, owner = dda.assign(site.reshape(nearby.shape), scores, points, targets.boxes, recipe)
    return rows[site], owner


def _by_apaa(
    head: "DensePointHead", levels: list[Tensor], tables: "Tables", logits: Tensor, targets: Targets, _: Losses
) -> tuple[Indices, Indices]:
    everywhere = to_host(tables.points + tables.sites.centre[:, None])
    site, owner = apaa.candidate_sites(everywhere, tables.sites.image.cpu().numpy(), targets)
    sites = Sites.at(to_device(site, logits), levels, head.strides)
    last = head.refine(tables, logits, sites)[-1]
    wanted = to_device(np.eye(logits.shape[1])[targets.boxes.labels[owner]], logits)
    cost = apaa.quality(
        to_host(focal(last.logits, wanted).sum(1)),
        [everywhere[site], to_host(last.points + sites.centre[:, None])],
        to_host(apaa.feature_spread(sites.sample(flatten(levels), last.points))),
        targets.boxes.corners[owner],
    )
    kept = apaa.best_candidates(cost, owner, sites.stride.long().cpu().numpy())
    return site[kept], owner[kept]
