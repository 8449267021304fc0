"""The default head: scores at every site, then nine points, sampling and refinement at candidate sites only."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lookdown.model.head import Found, Head
from lookdown.model.losses import PRIOR_BIAS, Losses
from lookdown.model.points.losses import DIRECTIONS
from lookdown.model.points.rectangle import enclosing_boxes
from lookdown.model.points.refinements import CORNERS, POINTS, BoxRefinement, PointRefinement, Stage
from lookdown.model.pyramid import conv_norm
from lookdown.model.sites import Sites, flatten, local_maxima
from lookdown.model.spec import HeadSpec
from lookdown.model.targets import Targets

PEAK_GATE, VOTER_GATE = 0.6, 0.9
"""The shares of the threshold that a coarse score must reach, if it is the best of its neighbours and if not."""
GATE_FLOOR = 0.1
"""Plain ground scores nearly this."""


class SparsePointHead(Head):
    ring: Tensor
    shares: Tensor

    def __init__(self, spec: HeadSpec, channels: int, strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides, self.near_peak = strides, spec.near_peak
        self.towers = nn.ModuleDict({str(stride): conv_norm(channels, channels, 3, relu=True) for stride in strides})
        self.classify = nn.Linear(channels, classes)
        self.place = nn.Linear(channels, 2 * POINTS)
        self.refinements = nn.ModuleList([PointRefinement(channels, spec.width, classes)])
        for _ in range(spec.depth - 1):
            self.refinements.append(BoxRefinement(channels, spec.width, classes, strides[0], spec.patch))
        self.class_layers = ("classify", *(f"refinements.{index}.classify" for index in range(spec.depth)))
        self.box_layers = ("place", *(f"refinements.{index}.move" for index in range(spec.depth)))
        self.register_buffer("ring", 2 * torch.tensor([*DIRECTIONS, (0, 0)]), persistent=False)
        shares = spec.emphasis ** torch.arange(spec.depth + 1.0)[:, None, None]
        self.register_buffer("shares", shares / shares.sum(), persistent=False)
        nn.init.normal_(self.classify.weight, std=0.01)
        nn.init.constant_(self.classify.bias, PRIOR_BIAS)
        nn.init.zeros_(self.place.weight)
        nn.init.zeros_(self.place.bias)

    def scan(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The dense part: every site's features (B * S, C) and coarse class logits (B * S, classes)."""
        table = flatten([tower(level) for tower, level in zip(self.towers.values(), levels, strict=True)])
        return table, self.classify(table).float()

    def refine(self, table: Tensor, logits: Tensor, sites: Sites) -> list[Stage]:
        """The sparse part: the initial points (eq. 1) with the coarse logits, then each refinement."""
        own = nn.functional.embedding(sites.rows, table)
        offsets = self.place(own).float().unflatten(1, (POINTS, 2))
        stages = [Stage(logits.index_select(0, sites.rows), (self.ring + offsets) * sites.stride[:, None, None])]
        for refinement in self.refinements:
            stages.append(refinement(table, sites, own, stages[-1].points))
        return stages

    def scores(self, stages: Sequence[Stage]) -> Tensor:
        """(N, classes): a weighted geometric mean of the stages' probabilities."""
        logs = torch.stack([stage.logits for stage in stages]).sigmoid().clamp(min=1e-9).log()
        return (logs * self.shares).sum(0).exp()

    def predict(self, levels: list[Tensor], pixels: Tensor, threshold: Tensor) -> Found:
        table, logits = self.scan(levels)
        rows = worth_refining(logits.amax(1).sigmoid(), levels, threshold, self.near_peak).nonzero()[:, 0]
        sites = Sites.at(rows, levels, self.strides, pixels)
        stages = self.refine(table, logits, sites)
        scores = self.scores(stages)
        boxes = enclosing_boxes(stages[-1].points[:, CORNERS if len(stages) > 2 else slice(None)])
        boxes = torch.cat([boxes[:, :2] + sites.centre, boxes[:, 2:]], 1)
        site, labels = (scores > threshold).nonzero().unbind(1)
        return Found(sites.image[site], boxes[site], scores[site, labels], labels)

    def loss(self, levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses) -> dict[str, Tensor]:
        from lookdown.model.points.sparse_loss import sparse_loss  # SciPy and numba are for training only

        return sparse_loss(self, levels, pixels, targets, recipe)


def worth_refining(coarse: Tensor, levels: list[Tensor], threshold: Tensor, near_peak: float) -> Tensor:
    """Which of (B * S,) coarse scores may give a detection. At a threshold as low as AP needs, neighbours all count."""
    highest = local_maxima(coarse, levels)
    voter = (VOTER_GATE * threshold).maximum(highest * (3 * threshold).clamp(max=near_peak))
    gate = torch.where(coarse >= highest, PEAK_GATE * threshold, voter)
    return coarse > gate.maximum((2 * threshold).clamp(max=GATE_FLOOR))
