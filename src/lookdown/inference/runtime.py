"""The one interface behind which the network runs."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes
from lookdown.model.file import Model
from lookdown.model.spec import ModelSpec

RuntimeName = Literal["torch", "openvino"]
KEPT = 2
"""How many runtimes stay open for the next call."""


class Runtime(Protocol):
    """A network that is ready to run."""

    spec: ModelSpec
    name: str
    """The library, device and precision: two runtimes of one name and model give the same results."""
    feeders: int
    """How many threads it takes to keep it busy."""

    def predict(self, pixels: NDArray[np.uint8], threshold: float) -> Boxes:
        """Candidates above `threshold` in (H, W, C) pixels, before suppression. Threads may call this at once."""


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
    if name not in ("torch", None):
        raise LookdownError(f"There is no runtime {name!r}. Choose torch or openvino.")
    from lookdown.inference.torch_runtime import TorchRuntime

    return TorchRuntime(model)
