"""What every head offers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn

from lookdown.model.losses import Losses
from lookdown.model.targets import Targets


class Found(NamedTuple):
    """Detections before suppression: one row for each site and class that passed the threshold."""

    image: Tensor
    boxes: Tensor
    """(N, 5): cx, cy, w, h, angle, in input pixels."""
    scores: Tensor
    labels: Tensor


class Head(nn.Module):
    """Turns pyramid levels, finest first, and their (B, H, W, bands) pixels into detections or into losses."""

    strides: Sequence[int]
    class_layers: tuple[str, ...]
    """The modules whose weights have one row a class, so that classes can be carried over by name."""
    box_layers: tuple[str, ...]
    """The other last layers."""

    def output_weights(self) -> list[nn.Parameter]:
        return [w for name in self.class_layers + self.box_layers for w in self.get_submodule(name).parameters()]

    def scan(self, levels: list[Tensor]) -> tuple[Any, Tensor]:
        """The dense part: what the head makes its boxes from, and float32 class logits (B * S, classes)."""
        raise NotImplementedError

    def predict(self, levels: list[Tensor], pixels: Tensor, threshold: Tensor) -> Found:
        raise NotImplementedError

    def loss(self, levels: list[Tensor], pixels: Tensor, targets: Targets, recipe: Losses) -> dict[str, Tensor]:
        """Named, weighted terms to be summed. Finite, and attached to the graph, also without any object."""
        raise NotImplementedError
