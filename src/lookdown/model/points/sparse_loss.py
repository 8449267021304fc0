"""Training the sparse head: which sites are looked at, which of them are positive, and what each should say."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import min_area_boxes, paired_iou
from lookdown.geometry.giou import hull_giou
from lookdown.model.losses import Losses, quality_focal
from lookdown.model.points import dda
from lookdown.model.points.losses import chamfer, corner_distance
from lookdown.model.sites import Sites
from lookdown.model.targets import Targets

if TYPE_CHECKING:
    from lookdown.model.points.sparse import SparsePointHead

HARD_SHARE = 0.02
"""The share of all sites, those that score highest, that are refined too: they are what detection will refine."""


def sparse_loss(head: "SparsePointHead", levels: list[Tensor], targets: Targets, recipe: Losses) -> dict[str, Tensor]:
    table, logits = head.scan(levels)
    device, truth = table.device, targets.boxes

    def tensor(array: np.ndarray) -> Tensor:
        return torch.as_tensor(array.astype(np.float32) if array.dtype.kind == "f" else array, device=device)

    known = tensor(targets.known(head.strides))
    nearby = dda.nearby_sites(targets, head.strides, recipe.candidates)
    hard = logits.detach().amax(1).masked_fill(~known, -torch.inf).topk(max(int(HARD_SHARE * len(logits)), 1))
    rows = np.union1d(nearby, hard.indices.cpu().numpy())
    sites = Sites.at(tensor(rows), levels, head.strides)
    stages = head.refine(table, logits, sites)

    # Assignment, on the host. From here on a site is an index into `rows`.
    with torch.autocast(device.type, enabled=False):
        points = torch.stack([stage.points for stage in stages]) + sites.centre[:, None]  # (stages, N, 9, 2)
        last, scores = points[-1].detach().cpu().numpy(), head.scores(stages).detach().cpu().numpy()
        nearby = np.searchsorted(rows, nearby)
        site, owner = nearby.ravel(), np.repeat(np.arange(len(truth)), nearby.shape[1])
        cost = dda.matching_cost(scores[site, truth.labels[owner]], last[site], truth[owner], recipe)
        all_site, all_owner = site, owner
        site, owner = dda.match(nearby, cost.reshape(nearby.shape), recipe.matches)
        matched, positives = truth[owner], max(len(site), 1)
        quality = np.zeros(scores.shape, np.float32)
        quality[site, matched.labels] = np.maximum(paired_iou(min_area_boxes(last[site]), matched.xywha), 0.1)
        fine = quality
        if recipe.soft:
            fine = quality.copy()
            iou = paired_iou(min_area_boxes(last[all_site]), truth.xywha[all_owner])
            np.maximum.at(fine, (all_site, truth.labels[all_owner]), np.where(iou > 0.4, iou, 0))

        positive, quality_at = tensor(site), tensor(quality)
        known[sites.rows[positive]] = True
        everywhere = torch.zeros_like(logits).index_copy_(0, sites.rows, quality_at)

        def cls(z, y):
            if recipe.vfl:
                return torch.nn.functional.binary_cross_entropy_with_logits(z, y, reduction="none") * torch.where(
                    y > 0, y * recipe.vfl, 0.75 * z.detach().sigmoid().square()
                )
            return quality_focal(z, y)

        classes = cls(logits, everywhere).sum(1) @ known.float()
        for stage in stages[1:]:
            classes = classes + cls(stage.logits, tensor(fine)).sum(1) @ known[sites.rows].float() / (len(stages) - 1)

        centre, size = matched.xywha[:, None, :2], np.sqrt(matched.xywha[:, 2] * matched.xywha[:, 3])[:, None, None]
        local = (points.index_select(1, positive) - tensor(centre)) / tensor(size)
        corners = tensor((matched.corners - centre) / size).repeat(len(stages), 1, 1)
        shape = (len(stages), len(site))
        overlap = (1 - hull_giou(local.flatten(0, 1), corners)[1]).view(shape).sum(1)
        to_corners = corner_distance(local.flatten(0, 1), corners).view(shape).sum(1)
        terms = {
            "classes": recipe.classes * classes,
            "init": recipe.init * overlap[0],
            "refine": recipe.refine * overlap[1:].mean(),
            "corners": recipe.corners * (to_corners[0] * 0.5 + to_corners[1:].mean()),
            "guidance": recipe.guidance * chamfer(local[0], tensor((targets.peaks[owner] - centre) / size)).sum(),
        }
    return {name: term / positives for name, term in terms.items()}
