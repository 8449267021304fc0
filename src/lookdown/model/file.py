"""The model file: safetensors weights, with the description as JSON in the header. Loading runs no code."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.files import atomic
from lookdown.model.spec import ModelSpec

FORMAT_VERSION = 4
"""Each version has added fields whose defaults describe the older models; the second also half precision."""
RANGE = "range."
"""Starts the names of the arrays that are no weights, but the input ranges of a convolution."""
GROUND = "ground."
"""The same for the statistics of the backbone's features on the training images."""


@dataclass(frozen=True, eq=False)
class Model:
    """A trained detector: its description and its weights."""

    spec: ModelSpec
    weights: dict[str, NDArray[Any]] = field(repr=False)
    path: Path | None = None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.spec.classes

    @property
    def ranges(self) -> dict[str, NDArray[Any]]:
        """By convolution, the largest magnitude in each input channel. A model that has them may run in int8."""
        return {name.removeprefix(RANGE): array for name, array in self.weights.items() if name.startswith(RANGE)}

    @cached_property
    def digest(self) -> str:
        """A hash of the description and the weights, the same wherever the model is stored."""
        as_loaded = msgspec.json.decode(msgspec.json.encode(self.spec), type=ModelSpec)  # where 64 has become 64.0
        state = hashlib.sha256(msgspec.json.encode(as_loaded))
        for name in sorted(self.weights):
            state.update(name.encode())
            state.update(self.weights[name].tobytes())
        return state.hexdigest()


@dataclass(frozen=True)
class _Version:
    version: int


@dataclass(frozen=True)
class _Header(_Version):
    model: ModelSpec

    def __post_init__(self) -> None:
        spec = self.model
        linked = all(branch.classes and 0 <= branch.pyramid < len(spec.pyramids) for branch in spec.branches)
        if not (spec.branches and linked and spec.scale > 0 and all(pyramid.strides for pyramid in spec.pyramids)):
            raise ValueError("its description is incomplete")


def save_model(model: Model, path: str | Path, *, half: bool = False) -> Model:
    """Write the model atomically, and return it as the file has it. `half` rounds its matrices to 16 bits."""
    stored = {
        name: array.astype(np.float16) if half and array.ndim > 1 else array for name, array in model.weights.items()
    }
    header = msgspec.json.encode(_Header(FORMAT_VERSION, model.spec)).decode()
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(safetensors.numpy.save(stored, {"lookdown": header}))
    return Model(model.spec, {name: _widened(array) for name, array in stored.items()}, Path(path))


def _widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.float32) if array.dtype == np.float16 else array


def load_model(path: str | Path) -> Model:
    """Read a model file that `train` or `extend` wrote."""
    path = Path(path)
    remedy = "Give a .safetensors file that `lookdown train` or `lookdown extend` wrote."
    if not path.is_file():
        raise LookdownError(f"{path}: {'this is a folder' if path.is_dir() else 'no such file'}. {remedy}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = (file.metadata() or {}).get("lookdown")
            if header is None:
                raise LookdownError(f"{path} holds weights, but is not a lookdown model. {remedy}")
            version = msgspec.json.decode(header, type=_Version).version
            if version > FORMAT_VERSION:
                raise LookdownError(
                    f"{path} has model format {version}, and this lookdown reads up to {FORMAT_VERSION}. "
                    "Upgrade lookdown."
                )
            spec = msgspec.json.decode(header, type=_Header).model
            return Model(spec, {name: _widened(file.get_tensor(name)) for name in file.keys()}, path)  # noqa: SIM118
    except (safetensors.SafetensorError, msgspec.DecodeError, OSError, TypeError) as error:
        raise LookdownError(f"{path} is not a model, or is damaged or cut short ({error}). {remedy}") from error


def as_model(model: str | Path | Model) -> Model:
    return model if isinstance(model, Model) else load_model(model)
