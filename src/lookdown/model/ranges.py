"""How large each convolution's inputs get on the training data, which is what 8-bit inference needs to know."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from lookdown.model.file import RANGE, Model
from lookdown.model.network import Network


@contextmanager
def watching(network: nn.Module, see: Callable[[str, Tensor], None]) -> Iterator[None]:
    """Call `see(name, input)` before each convolution that runs."""
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if isinstance(module, nn.Conv2d):
                hooks.enter_context(module.register_forward_pre_hook(lambda _, given, name=name: see(name, given[0])))
        yield


def with_ranges(model: Model, batches: Iterable[Tensor], extended: Model | None = None) -> Model:
    """The model with the largest magnitude of each input channel, over (B, H, W, bands) uint8 training crops.

    A model that was `extended` with its weights frozen keeps its ranges, or its lack of them, and so its results.
    """
    kept = extended.ranges if extended else {}
    if extended and not kept:
        return model
    network, ranges = Network.from_model(model), dict[str, np.ndarray]()

    def note(name: str, features: Tensor) -> None:
        ranges[name] = np.maximum(features.abs().amax((0, 2, 3)).numpy(), ranges.get(name, 0))

    with torch.no_grad(), watching(network, note):
        for pixels in batches:
            network(pixels.cpu(), torch.tensor(4.0))  # above any score: only the dense part runs
    return Model(model.spec, model.weights | {RANGE + name: value for name, value in (ranges | kept).items()})
