"""A check of each box against what its class looked like in training, on the backbone's own features.

A head rejects only the kinds of ground that it was shown, so one that has seen harbors and no ships calls a ship a
harbor. The angle to a class's mean needs no counter-examples: whatever is unlike the class is far from it.
"""

import torch
from torch import Tensor, nn

from lookdown.model.head import Found
from lookdown.model.points.refinements import turned
from lookdown.model.sites import Sites, flatten

FINE, COARSE = 16, 32
"""The strides of the maps that are read."""
SKETCH = 32
"""Directions that stand for all those in which no class lies."""


class Likeness(nn.Module):
    """Its weights are solved for in `incremental.prototypes`, and take no gradient."""

    prototypes: Tensor
    """(classes, width): each class's direction, so long that its typical object has a likeness of 1."""
    strengths: Tensor
    """(classes,): the logarithm of the factor by which a score falls at a likeness of 0."""

    def __init__(self, channels: dict[int, int], classes: int) -> None:
        super().__init__()
        self.fine = nn.Conv2d(channels[FINE], classes + SKETCH, 1)
        self.coarse = nn.Conv2d(channels[COARSE], classes + SKETCH, 1, bias=False)
        self.register_buffer("prototypes", torch.zeros(classes, classes + SKETCH))
        self.register_buffer("strengths", torch.zeros(classes))
        self.requires_grad_(False)

    def forward(self, maps: dict[int, Tensor], found: Found, threshold: Tensor) -> Found:
        """A branch's detections with their scores lowered, as far as they then pass the threshold."""
        scores = found.scores * self.factors(maps, found.image, found.boxes, found.labels)
        kept = (scores > threshold).nonzero()[:, 0]
        return Found(*(column[kept] for column in found._replace(scores=scores)))

    def factors(self, maps: dict[int, Tensor], image: Tensor, boxes: Tensor, labels: Tensor) -> Tensor:
        """(N,) up to 1: what the scores of (N, 5) boxes are multiplied by."""
        level = self.fine(maps[FINE]) + nn.functional.interpolate(self.coarse(maps[COARSE]), scale_factor=2.0)
        seen = nn.functional.normalize(box_means(level, image, boxes))
        likeness = (seen * nn.functional.embedding(labels, self.prototypes)).sum(1)
        return (self.strengths[labels] * (likeness - 1).clamp(-1, 0)).exp()


def box_means(level: Tensor, image: Tensor, boxes: Tensor) -> Tensor:
    """(N, C) in float32: the mean of a (B, C, H, W) map of the `FINE` stride at nine points in each of (N, 5) boxes."""
    thirds = torch.tensor([(x / 3, y / 3) for x in (-1, 0, 1) for y in (-1, 0, 1)], device=boxes.device)
    corner = Sites.at(image * level.shape[2] * level.shape[3], [level], [FINE])
    points = boxes[:, None, :2] + turned(thirds * boxes[:, None, 2:4], boxes[:, 4])
    return corner.sample(flatten([level]), points).float().mean(1)
