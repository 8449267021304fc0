"""What a run minimises, and which weights it may move."""

from collections.abc import Iterable, Sequence

import numpy as np
from torch import Tensor, nn

from lookdown.model.losses import Losses
from lookdown.model.network import Network
from lookdown.model.targets import Targets
from lookdown.training.budget import Budget
from lookdown.training.sources import Source


class Objective(nn.Module):
    """The detection loss of the network's last branch. Ways of extending add their own terms to it."""

    def __init__(self, network: Network, losses: Losses, settled: Iterable[nn.Module] = ()) -> None:
        """The `settled` parts of the network may learn, but keep their BatchNorm statistics."""
        super().__init__()
        self.network, self.losses = network, losses
        self.settled = {module for part in settled for module in part.modules()}

    def train(self, mode: bool = True) -> "Objective":
        """Frozen normalisation layers keep their statistics, or old classes would drift without any gradient."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and (module in self.settled or not module.weight.requires_grad):
                module.eval()
        return self

    def prepare(self, sources: Sequence[Source], budget: Budget, random: np.random.Generator) -> None:
        """Set the weights that are solved for, before the first step."""

    def forward(self, pixels: Tensor, targets: Targets) -> dict[str, Tensor]:
        levels = self.network.levels(self.network.backbone(pixels), -1)
        return self.network.head(-1).loss(levels, pixels, targets, self.losses)


def freeze(modules: Iterable[nn.Module]) -> None:
    for module in modules:
        module.requires_grad_(False)


def freeze_stem(network: Network, stride: int) -> None:
    """Freeze the backbone up to a stride. ImageNet's first filters suit grey and RGB; other bands have to be learnt."""
    if network.spec.bands in (1, 3):
        freeze(network.backbone.modules_up_to(stride))
