"""Getting a model's ONNX graph without leaving PyTorch in this process, where it would hold most of a gigabyte."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lookdown.files import atomic
from lookdown.geometry import nms, overlaps
from lookdown.model.file import Model, load_model, save_model

# Collecting PyTorch's garbage, while it is imported and at the end, would take a fifth of the time.
_EXPORT = f"import gc, os, sys; gc.disable(); import {__name__} as own; own.export(*sys.argv[1:]); os._exit(0)"


def onnx_of(model: Model) -> bytes:
    # Inside a GIS, sys.executable is the GIS.
    if "torch" not in sys.modules and Path(sys.executable).name.lower().startswith("python"):
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "model.safetensors"), Path(folder, "model.onnx")
            save_model(model, source)
            command = [sys.executable, "-P", "-c", _EXPORT, str(source), str(out)]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
                _load_kernels()
            if out.exists():  # else the same fault shows below, with its own message
                return out.read_bytes()
    return _traced(model)


def export(source: str, out: str) -> None:
    """What the other process does."""
    with atomic(Path(out)) as scratch:
        scratch.write_bytes(_traced(load_model(source)))


def _traced(model: Model) -> bytes:
    from lookdown.model.export import to_onnx

    return bytes(to_onnx(model, by_branch=True).SerializeToString())


def _load_kernels() -> None:
    """Use the wait for what merging needs, which after an installation has to be compiled first."""
    nms([], [], 0)
    overlaps([], [])
