"""The network in PyTorch: for CUDA and Apple GPUs, and the reference on a CPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock

import numpy as np
import torch
from numpy.typing import NDArray

from lookdown.geometry import Boxes
from lookdown.model.device import autocast, pick_device
from lookdown.model.file import Model
from lookdown.model.network import Network

GPU_BATCH = 4
"""Windows in one pass on a GPU. On a CPU, batches only add cache misses."""


@dataclass(eq=False)
class _Request:
    pixels: NDArray[np.uint8]
    thresholds: Sequence[float]
    found: Boxes | None = None


class TorchRuntime:
    """Windows of one size that threads bring while the device is busy go through it together, in the next pass."""

    def __init__(self, model: Model, batch: int | None = None) -> None:
        self.spec = model.spec
        self._device = pick_device()
        self._batch = batch or (1 if self._device.type == "cpu" else GPU_BATCH)
        self._network = Network.from_model(model).to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._waiting: list[_Request] = []
        self._busy = Lock()
        self.name = f"torch on {self._device.type}"
        self.feeders = 2 * self._batch

    def predict(self, pixels: NDArray[np.uint8], thresholds: Sequence[float], alone: bool = False) -> Boxes:
        request = _Request(pixels, thresholds)
        self._waiting.append(request)
        with self._busy:
            if request.found is None:
                self._waiting.remove(request)
                alike = [r for r in self._waiting if r.pixels.shape == pixels.shape and r.thresholds == thresholds]
                self._run([request, *alike[: self._batch - 1]])
                for served in alike[: self._batch - 1]:
                    self._waiting.remove(served)
        assert request.found is not None
        return request.found

    def _run(self, batch: list[_Request]) -> None:
        pixels = torch.from_numpy(np.stack([request.pixels for request in batch])).to(self._device)
        thresholds = torch.tensor(batch[0].thresholds, dtype=torch.float32, device=self._device)
        # cuDNN plans its convolutions anew for each shape of window, which takes as long as fifty passes without it.
        with torch.inference_mode(), autocast(self._device), torch.backends.cudnn.flags(enabled=False):
            image, boxes, scores, labels = (part.cpu() for part in self._network(pixels, thresholds))
        found = Boxes(boxes.double().numpy(), labels.numpy(), scores.double().numpy())
        for index, request in enumerate(batch):
            request.found = found[image.numpy() == index]
