"""The paper's GFL head, and a light one that costs what the default head does."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from lookdown.model.fpn import head_conv, tower
from lookdown.model.head import Found, Head
from lookdown.model.losses import PRIOR_BIAS, Losses
from lookdown.model.pyramid import conv_norm
from lookdown.model.sites import Sites, flatten
from lookdown.model.spec import HeadSpec
from lookdown.model.targets import Targets

BINS = 17


class GflHead(Head):
    """Each site gives class logits, and for each side of its box logits over the distances 0 to 16 strides."""

    class_layers = ("classify",)
    inset = 0.0
    """Strides taken off every distance. With any, a box need not contain its site."""

    def sides(self, table: Tensor) -> Tensor:
        """(N, 4, 17) float32 logits of left, top, right and bottom, from N rows of `scan`'s table."""
        raise NotImplementedError

    def distances(self, sides: Tensor) -> Tensor:
        """(N, 4) in strides: the expectation of each side."""
        return (sides.softmax(2) * torch.arange(BINS, dtype=sides.dtype, device=sides.device)).sum(2) - self.inset

    def boxes(self, table: Tensor, sites: Sites) -> Tensor:
        """(N, 5) upright boxes in pixels."""
        reach = self.distances(self.sides(table.index_select(0, sites.rows))) * sites.stride[:, None]
        before, after = reach[:, :2], reach[:, 2:]
        return torch.cat([sites.centre + (after - before) / 2, after + before, torch.zeros_like(reach[:, :1])], 1)

    def predict(self, levels: list[Tensor], pixels: Tensor, threshold: Tensor) -> Found:
        table, logits = self.scan(levels)
        scores = logits.sigmoid()
        rows, labels = (scores > threshold).nonzero().unbind(1)
        sites = Sites.at(rows, levels, self.strides)
        return Found(sites.image, self.boxes(table, sites), scores[rows, labels], labels)

    def loss(self, levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses) -> dict[str, Tensor]:
        from lookdown.model.gfl.loss import gfl_loss  # SciPy is for training only

        return gfl_loss(self, levels, targets, recipe)


class TowerGflHead(GflHead):
    """The paper's: a class tower and a box tower that all levels share."""

    box_layers = ("place",)

    def __init__(self, spec: HeadSpec, channels: int, strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides = strides
        self.class_tower, self.box_tower = (tower(channels, spec.width, spec.depth) for _ in range(2))
        self.classify = head_conv(spec.width, classes, bias=PRIOR_BIAS)
        self.place = head_conv(spec.width, 4 * BINS)
        self.scales = nn.Parameter(torch.ones(len(strides)))

    def scan(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        sides = [self.place(self.box_tower(level)).float() * self.scales[index] for index, level in enumerate(levels)]
        return flatten(sides), flatten([self.classify(self.class_tower(level)) for level in levels]).float()

    def sides(self, table: Tensor) -> Tensor:
        return table.reshape(-1, 4, BINS)


class LightGflHead(GflHead):
    """One short tower a level, with no statistic taken over the window. Boxes are worked out at candidates only."""

    box_layers = ("place",)
    inset = 1.0

    def __init__(self, spec: HeadSpec, channels: int, strides: Sequence[int], classes: int) -> None:
        super().__init__()
        self.strides = strides
        # Fine levels hold most of the sites, so they get one convolution less.
        depths = {stride: max(spec.depth - (stride <= 8), 1) for stride in strides}
        self.towers = nn.ModuleDict(
            {
                str(stride): nn.Sequential(*(conv_norm(channels, channels, 3, relu=True) for _ in range(depth)))
                for stride, depth in depths.items()
            }
        )
        self.classify = nn.Linear(channels, classes)
        self.mix = nn.Linear(channels, spec.width)
        self.place = nn.Linear(spec.width, 4 * BINS)
        nn.init.normal_(self.classify.weight, std=0.01)
        nn.init.constant_(self.classify.bias, PRIOR_BIAS)
        nn.init.zeros_(self.place.weight)
        with torch.no_grad():  # boxes start about as large as their level's objects, so that IoU targets start high
            self.place.bias.copy_(-0.6 * (torch.arange(BINS) - 3.0).abs().repeat(4))

    def scan(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        table = flatten([tower(level) for tower, level in zip(self.towers.values(), levels, strict=True)])
        return table, self.classify(table).float()

    def sides(self, table: Tensor) -> Tensor:
        sides: Tensor = self.place(self.mix(table).relu()).float().unflatten(1, (4, BINS))
        return sides
