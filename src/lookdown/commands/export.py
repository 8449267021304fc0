"""`lookdown export`."""

from pathlib import Path

from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.files import atomic, check_output
from lookdown.model.file import as_model


def export(model: ModelArgument, out: str | Path, *, overwrite: bool = False) -> Path:
    """Write a model as one ONNX file: standard operators, any image size, all branches, and its metadata.

    Parameters
    ----------
    model
        The model file.
    out
        The file to write, such as model.onnx.
    overwrite
        Replace that file if it exists.
    """
    model, out = as_model(model), Path(out)
    check_output(out, overwrite=overwrite, inputs=[model.path] if model.path else [])
    if out.suffix.lower() != ".onnx":
        raise LookdownError(f"{out}: models are exported as ONNX only. Give a name that ends in .onnx.")

    from lookdown.model.export import to_onnx

    with atomic(out) as scratch:
        scratch.write_bytes(to_onnx(model).SerializeToString())
    return out
