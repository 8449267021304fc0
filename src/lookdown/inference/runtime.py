"""The one interface behind which the network runs."""

import os
import platform
import shutil
from collections.abc import Sequence
from typing import Literal, Protocol, get_args

import numpy as np
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes
from lookdown.model.file import Model
from lookdown.model.spec import ModelSpec

RuntimeName = Literal["torch", "openvino", "openvino-float32"]
KEPT = 2
"""How many runtimes stay open for the next call."""


class Runtime(Protocol):
    """A network that is ready to run."""

    spec: ModelSpec
    name: str
    """The library, and its device or precision."""
    feeders: int
    """How many threads it takes to keep it busy."""

    def predict(self, pixels: NDArray[np.uint8], thresholds: Sequence[float], alone: bool = False) -> Boxes:
        """Candidates above their branches' thresholds in (H, W, C) pixels, before suppression.

        Threads may call this at once. `alone` says that none will, so that this window can have all cores.
        """


_open: dict[tuple[str, str | None], Runtime] = {}


def open_runtime(model: Model, name: RuntimeName | None = None) -> Runtime:
    """The named runtime for a model, or the fastest here. The last few are kept, so asking again costs nothing."""
    key = model.digest, name
    runtime = _open.pop(key, None) or _start(model, name)
    _open[key] = runtime
    if len(_open) > KEPT:
        del _open[next(iter(_open))]
    return runtime


def _start(model: Model, name: RuntimeName | None) -> Runtime:
    if name not in (*get_args(RuntimeName), None):
        raise LookdownError(f"There is no runtime {name!r}. Choose from {', '.join(get_args(RuntimeName))}.")
    if name == "torch" or (name is None and _has_gpu()):
        from lookdown.inference.torch_runtime import TorchRuntime

        return TorchRuntime(model)
    from lookdown.inference.openvino.runtime import OpenVinoRuntime

    return OpenVinoRuntime(model, exact=name == "openvino-float32")


def count_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_threads() -> int:
    """The cores that this process may use, or as many as OMP_NUM_THREADS allows, which clusters set."""
    cores = count_cores()
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(allowed)) or 1 if allowed.isdecimal() else cores


def _has_gpu() -> bool:
    """Whether PyTorch has a GPU. Importing it takes seconds, so it is asked only where there may be one."""
    if not shutil.which("nvidia-smi") and (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        return False
    from lookdown.model.device import pick_device

    return pick_device().type != "cpu"
