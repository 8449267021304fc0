"""The sparse head's steps at a candidate site. Each reads the features at nine points, then scores and moves them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lookdown.model.losses import PRIOR_BIAS
from lookdown.model.points.patches import PatchReader
from lookdown.model.points.rectangle import enclosing_boxes
from lookdown.model.sites import Sites

POINTS = 9
SAMPLING_GRADIENT = 0.1
"""The share of the gradient that reaches points through the features sampled at them."""
CORNERS = slice(1, 8, 2)
"""Which of a box refinement's points are its corners, clockwise."""


class Stage(NamedTuple):
    """What a head says at N sites after one step."""

    logits: Tensor
    points: Tensor
    """(N, 9, 2) pixel offsets from the sites, in float32."""


class Refinement(nn.Module):
    """A deformable convolution (eq. 2) at single sites, and a small network on top."""

    def __init__(self, channels: int, width: int, classes: int, shape: int, moves: int) -> None:
        super().__init__()
        self.read = nn.Linear(POINTS * channels, width, bias=False)
        self.site = nn.Linear(channels, width, bias=False)
        self.shape = nn.Linear(shape, width)
        self.mix = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.classify = nn.Linear(width, classes)
        self.move = nn.Linear(width, moves)
        nn.init.constant_(self.classify.bias, PRIOR_BIAS)
        nn.init.zeros_(self.move.weight)
        nn.init.zeros_(self.move.bias)

    def judge(self, own: Tensor, sampled: Tensor, more: Tensor) -> tuple[Tensor, Tensor]:
        """Class logits and moves, from the sites' (N, C) features, (N, 9, C) sampled ones and (N, width) others."""
        hidden = self.mix(self.read(sampled.flatten(1)) + self.site(own) + more)
        return self.classify(hidden).float(), self.move(hidden).float()


class PointRefinement(Refinement):
    """Moves each point freely, as in the paper."""

    def __init__(self, channels: int, width: int, classes: int) -> None:
        super().__init__(channels, width, classes, 2 * POINTS + 2, 2 * POINTS)

    def forward(self, table: Tensor, sites: Sites, own: Tensor, points: Tensor) -> Stage:
        fixed = points.detach()
        sampled = sites.sample(table, fixed + SAMPLING_GRADIENT * (points - fixed) if self.training else points)
        radius = ((fixed - fixed.mean(1, keepdim=True)).square().mean((1, 2)) + 1).sqrt()
        sizes = torch.stack([radius / sites.stride, radius / 16], 1).log()
        shape = self.shape(torch.cat([(fixed / radius[:, None, None]).flatten(1), sizes], 1))
        logits, move = self.judge(own, sampled, shape)
        return Stage(logits, fixed + move.unflatten(1, (POINTS, 2)) * (0.25 * radius[:, None, None]))


class BoxRefinement(Refinement):
    """Puts the points on their rectangle's corners, sides and centre, and moves them as one.

    The rectangle around nine noisy points is too large, most of all for thin objects. This step looks at its sides
    on the finest level and at a patch of its pixels, and corrects it in its own frame.
    """

    grid: Tensor

    def __init__(self, channels: int, width: int, classes: int, finest: int, patch: int) -> None:
        super().__init__(channels, width, classes, 10, 5)
        self.finest = finest
        self.patch = PatchReader(patch, width) if patch else None
        grid = [[1, 0], [1, 1], [0, 1], [-1, 1], [-1, 0], [-1, -1], [0, -1], [1, -1], [0, 0]]
        self.register_buffer("grid", torch.tensor(grid) / 2, persistent=False)

    def forward(self, table: Tensor, sites: Sites, own: Tensor, points: Tensor) -> Stage:
        box = enclosing_boxes(points.detach())
        # Features do not turn with the object, so the frame is the one nearest to the image's.
        steep = box[:, 4].abs() > math.pi / 4
        centre, angle = box[:, :2], torch.where(steep, box[:, 4] - box[:, 4].sign() * math.pi / 2, box[:, 4])
        width = torch.where(steep, box[:, 3], box[:, 2]).clamp(min=1)
        height = torch.where(steep, box[:, 2], box[:, 3]).clamp(min=1)
        sides = torch.stack([width, height], 1)
        sampled = sites.on_finest(self.finest).sample(
            table, centre[:, None] + turned(self.grid * sides[:, None], angle)
        )
        sizes = torch.stack([width / 32, height / 32, sites.stride / 16, width / height], 1).log()
        angles = torch.stack([2 * angle, (2 * angle).cos(), (4 * angle).sin(), (4 * angle).cos()], 1)
        more = self.shape(torch.cat([centre / sites.stride[:, None], sizes, angles], 1))
        if self.patch:
            more = more + self.patch(sites, centre, sides, angle)
        logits, move = self.judge(own, sampled, more)
        centre = centre[:, None] + turned((0.1 * move[:, :2] * sides)[:, None], angle)
        sides = sides * (0.2 * move[:, 2:4]).clamp(-2, 2).exp()
        angle = angle + 0.2 * move[:, 4] * (width.minimum(height) / width.maximum(height)).sqrt()
        return Stage(logits, centre + turned(self.grid * sides[:, None], angle))


def turned(points: Tensor, angle: Tensor) -> Tensor:
    """(N, K, 2) points turned clockwise by (N,) angles."""
    cos, sin, x, y = angle.cos()[:, None], angle.sin()[:, None], points[..., 0], points[..., 1]
    return torch.stack([x * cos - y * sin, x * sin + y * cos], 2)
