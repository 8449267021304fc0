"""The papers' point head (Oriented RepPoints): towers, nine initial points at every site, deformable convolutions."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lookdown.model.fpn import head_conv, tower
from lookdown.model.head import Found, Head
from lookdown.model.losses import PRIOR_BIAS, Losses
from lookdown.model.points.rectangle import enclosing_boxes
from lookdown.model.points.refinements import POINTS, Stage
from lookdown.model.sites import Sites, flatten
from lookdown.model.spec import HeadSpec
from lookdown.model.targets import Targets

SAMPLING_GRADIENT = 0.3
"""The share of the gradient that reaches the initial points through the features sampled at them."""
GRID = [(float(x), float(y)) for y in (-1, 0, 1) for x in (-1, 0, 1)]
"""The taps of a plain 3×3 convolution, which are the optional base offset."""


class Deformable(nn.Module):
    """Eq. 2: a convolution whose nine taps lie where they are told."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.01 * torch.randn(outputs, POINTS * inputs))

    def forward(self, table: Tensor, sites: Sites, points: Tensor) -> Tensor:
        """(N, outputs) from a flattened pyramid, at (N, 9, 2) pixel offsets from the sites."""
        if torch.is_grad_enabled():
            taps = sites.sample(table, points)
        else:  # tap by tap, the cells that are looked up take a ninth of the memory
            taps = torch.cat([sites.sample(table, points[:, tap : tap + 1]) for tap in range(POINTS)], 1)
        return nn.functional.linear(taps.reshape(-1, self.weight.shape[1]), self.weight)


class Tables(NamedTuple):
    """The dense part's results, one row a site."""

    classes: Tensor
    boxes: Tensor
    """The two towers' features."""
    points: Tensor
    """(B * S, 9, 2) initial points, as pixel offsets in float32."""
    sites: Sites


class DensePointHead(Head):
    """Every site is classified. Points are refined only where they are asked for, which changes no value."""

    class_layers = ("classify",)
    box_layers = ("place", "move")
    base: Tensor

    def __init__(self, spec: HeadSpec, channels: int, strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides = strides
        self.class_tower, self.box_tower = (tower(channels, spec.width, spec.depth) for _ in range(2))
        self.look, self.place = head_conv(spec.width, spec.width), head_conv(spec.width, 2 * POINTS, 1)
        deformable = Deformable(spec.width, spec.width)
        self.read_class = head_conv(spec.width, spec.width, bias=None) if spec.plain_classes else deformable
        self.read_box = Deformable(spec.width, spec.width)
        self.classify, self.move = nn.Linear(spec.width, classes), nn.Linear(spec.width, 2 * POINTS)
        for layer, bias in (self.classify, PRIOR_BIAS), (self.move, 0.0):
            nn.init.normal_(layer.weight, std=0.01)
            nn.init.constant_(layer.bias, bias)
        self.register_buffer("base", torch.tensor(GRID) * spec.base_offset, persistent=False)

    def scan(self, levels: list[Tensor]) -> tuple[Tables, Tensor]:
        boxes, classes = [self.box_tower(level) for level in levels], [self.class_tower(level) for level in levels]
        if not isinstance(self.read_class, Deformable):
            classes = [self.read_class(level) for level in classes]
        offsets = flatten([self.place(self.look(level).relu()) for level in boxes]).float()
        sites = Sites.at(torch.arange(offsets.shape[0], device=offsets.device), levels, self.strides)
        points = (offsets.reshape(-1, POINTS, 2) + self.base) * sites.stride[:, None, None]  # eq. 1
        tables = Tables(flatten(classes), flatten(boxes), points, sites)
        return tables, self.class_logits(tables, sites, points)

    def class_logits(self, tables: Tables, sites: Sites, points: Tensor) -> Tensor:
        """(N, classes) at sites that sample at these points: H of eq. 14, before the sigmoid."""
        if isinstance(self.read_class, Deformable):
            hidden = self.read_class(tables.classes, sites, self._damped(points))
        else:
            hidden = tables.classes.index_select(0, sites.rows)
        logits: Tensor = self.classify(hidden.relu()).float()
        return logits

    def refine(self, tables: Tables, logits: Tensor, sites: Sites) -> list[Stage]:
        """The initial and the refined points of some sites, each with the sites' class logits."""
        points, logits = tables.points.index_select(0, sites.rows), logits.index_select(0, sites.rows)
        move = self.move(self.read_box(tables.boxes, sites, self._damped(points)).relu()).float()
        refined = points.detach() + move.reshape(-1, POINTS, 2) * sites.stride[:, None, None]
        return [Stage(logits, points), Stage(logits, refined)]

    def _damped(self, points: Tensor) -> Tensor:
        return points.detach() + SAMPLING_GRADIENT * (points - points.detach()) if self.training else points

    @staticmethod
    def scores(stages: Sequence[Stage]) -> Tensor:
        return stages[-1].logits.sigmoid()

    def predict(self, levels: list[Tensor], pixels: Tensor, threshold: Tensor) -> Found:
        tables, logits = self.scan(levels)
        scores = logits.sigmoid()
        sites = Sites.at((scores.amax(1) > threshold).nonzero()[:, 0], levels, self.strides)
        boxes = enclosing_boxes(self.refine(tables, logits, sites)[-1].points)
        boxes = torch.cat([boxes[:, :2] + sites.centre, boxes[:, 2:]], 1)
        site, labels = (scores[sites.rows] > threshold).nonzero().unbind(1)
        return Found(sites.image[site], boxes[site], scores[sites.rows[site], labels], labels)

    def loss(self, levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses) -> dict[str, Tensor]:
        from lookdown.model.points.dense_loss import dense_loss  # SciPy and numba are for training only

        return dense_loss(self, levels, targets, recipe)
