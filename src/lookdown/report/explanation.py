"""What a network looked at for one detection, and which of its responses distillation would select."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lookdown.geometry import Boxes, Floats, iou
from lookdown.incremental.selection import select
from lookdown.incremental.shared import RECIPES
from lookdown.model.gfl.heads import GflHead
from lookdown.model.grid import to_host
from lookdown.model.network import Network
from lookdown.model.points.dense import DensePointHead
from lookdown.model.points.rectangle import enclosing_boxes
from lookdown.model.points.refinements import POINTS, Stage
from lookdown.model.sites import Sites

REACH, STEPS = 2, 4
"""A point is moved by up to two strides, in quarter strides."""
CANDIDATES = 512
"""The site of a detection is sought among this many near it, those that score highest."""


@dataclass(frozen=True)
class Evidence:
    """Positions are in the pixels of the window that the network saw."""

    box: Floats
    score: float
    site: Floats
    stride: float
    points: Floats | None = None
    """(9, 2): the initial points, where features are sampled and which saliency guides."""
    refined: Floats | None = None
    changes: Floats | None = None
    """(9, 17, 17): the change of the score (eq. 15) when one point moves, by point, then y, then x."""
    sides: Floats | None = None
    """For a GFL head, in place of points: (4, 17) probabilities of each side's distance."""
    distances: Floats | None = None
    """(17,) those distances in pixels."""


def moved_scores(head: Any, table: Any, logits: Tensor, sites: Sites, points: Tensor) -> Tensor:
    """H of eq. 14: the (N, classes) scores of a point head whose sites sample at these (N, 9, 2) initial points."""
    if isinstance(head, DensePointHead):
        return head.class_logits(table, sites, points).sigmoid()
    stages = [Stage(logits[sites.rows], points)]
    for refinement in head.refinements:
        stages.append(refinement(table, sites, table[sites.rows], stages[-1].points))
    scores: Tensor = head.scores(stages)
    return scores


class Examination:
    """One pass of a network over (H, W, bands) pixels, in float32."""

    @torch.no_grad()
    def __init__(self, network: Network, pixels: NDArray[np.uint8]) -> None:
        self.network, self.pixels = network, torch.tensor(pixels)[None]
        self.maps = network.backbone(self.pixels)

    @torch.no_grad()
    def evidence(self, box: Floats, label: int) -> Evidence:
        """About the site that gave this (5,) box of one of the model's classes."""
        owners = [(i, own) for i, part in enumerate(self.network.spec.branches) for own in range(len(part.classes))]
        branch, label = owners[label]
        head: Any = self.network.head(branch)
        levels = self.network.levels(self.maps, branch)
        table, logits = head.scan(levels)
        sites = Sites.at(torch.arange(len(logits)), levels, head.strides)
        near = (sites.centre - torch.tensor(box[:2])).norm(dim=1) <= box[2:4].max() + 2 * sites.stride
        rows = logits[:, label].masked_fill(~near, -torch.inf).topk(min(CANDIDATES, len(logits))).indices
        sites = Sites.at(rows, levels, head.strides, self.pixels)
        if isinstance(head, GflHead):
            boxes, scores = to_host(head.boxes(table, sites)), logits[rows, label].sigmoid()
        else:
            stages = head.refine(table, logits, sites)
            boxes = to_host(enclosing_boxes(stages[-1].points + sites.centre[:, None]))
            scores = head.scores(stages)[:, label]
        # Another runtime, or another window, gives slightly other numbers, and neighbours give nearly the same box.
        best = int((iou(boxes, box[None])[:, 0] ** 4 * to_host(scores)).argmax())
        factor = self._likeness(branch, boxes[best], label)
        score, centre, stride = factor * float(scores[best]), to_host(sites.centre[best]), float(sites.stride[best])
        if isinstance(head, GflHead):
            sides = to_host(head.sides(table[rows[best]][None])[0].softmax(1))
            distances = (np.arange(sides.shape[1]) - head.inset) * stride
            return Evidence(boxes[best], score, centre, stride, sides=sides, distances=distances)

        steps = torch.linspace(-REACH, REACH, 2 * REACH * STEPS + 1) * stride
        shifts = torch.cartesian_prod(steps, steps).flip(1)
        same = Sites.at(rows[best].repeat(len(shifts)), levels, head.strides, self.pixels)
        moves = (stages[0].points[best] + shifts[:, None] * which[:, None] for which in torch.eye(POINTS))
        moved = torch.stack([moved_scores(head, table, logits, same, points)[:, label] for points in moves])
        points, refined = (to_host(stage.points[best]) + centre for stage in (stages[0], stages[-1]))
        changes = factor * to_host(moved).reshape(POINTS, len(steps), len(steps)) - score
        return Evidence(boxes[best], score, centre, stride, points, refined, changes)

    def _likeness(self, branch: int, box: Floats, label: int) -> float:
        """The factor on the head's score for this box."""
        if not self.network.spec.branches[branch].likeness:
            return 1.0
        found = torch.tensor([0]), torch.tensor(box, dtype=torch.float32)[None], torch.tensor([label])
        return float(self.network.likeness(branch).factors(self.maps, *found))

    @torch.no_grad()
    def selections(self, valid: NDArray[np.bool_]) -> dict[str, Boxes]:
        """The cells whose old-class responses ERS and MDS select, with their scores, among the (H, W) valid pixels.

        The old classes are those from before the last extension; a model that was never extended has only old ones.
        """
        branches = self.network.spec.branches
        inherited = int(branches[-1].recipe.get("inherited", 0))
        old = [len(branch.classes) for branch in branches[:-1]] + [inherited] * bool(inherited)
        parts: dict[str, list[Boxes]] = {"ERS": [], "MDS": []}
        for branch, count in enumerate(old or [len(branches[0].classes)]):
            head, levels = self.network.head(branch), self.network.levels(self.maps, branch)
            scores = head.scan(levels)[1][:, :count].sigmoid()
            sites = Sites.at(torch.arange(len(scores)), levels, head.strides)
            x, y = sites.centre.long().numpy().T
            cells = to_host(torch.column_stack([sites.centre, sites.stride, sites.stride, 0 * sites.stride]))
            for name, method in ("ERS", "erd"), ("MDS", "mds-dist"):
                rows = select(scores, torch.tensor(valid[y, x])[None], RECIPES[method])
                parts[name].append(Boxes(cells[rows.numpy()], scores=to_host(scores[rows].amax(1))))
        return {name: Boxes.concatenate(boxes) for name, boxes in parts.items()}
