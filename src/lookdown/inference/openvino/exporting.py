"""Getting a model's ONNX graph without leaving PyTorch in this process, where it would hold most of a gigabyte."""

import subprocess
import sys
import tempfile
from pathlib import Path

from lookdown.model.file import Model, save_model


def onnx_of(model: Model) -> bytes:
    # Inside a GIS, sys.executable is the GIS.
    if "torch" not in sys.modules and Path(sys.executable).name.lower().startswith("python"):
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "model.safetensors"), Path(folder, "model.onnx")
            save_model(model, source)
            subprocess.run(
                [sys.executable, "-P", "-m", "lookdown", "export", source, "--out", out], capture_output=True
            )
            if out.exists():  # else the same fault shows below, with its own message
                return out.read_bytes()
    from lookdown.model.export import to_onnx

    return bytes(to_onnx(model).SerializeToString())
