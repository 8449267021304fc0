"""`lookdown train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Unpack

from lookdown.commands.learning import LearningOptions, checked, with_curves
from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.model.file import as_model
from lookdown.training.result import Trained


def train(
    data: str | Path,
    out: str | Path,
    *,
    preset: str = "default",
    boxes: Literal["oriented", "horizontal"] | None = None,
    from_: ModelArgument | None = None,
    backbone: str | None = None,
    weights: str | Path | None = None,
    set: Sequence[str] = (),
    **options: Unpack[LearningOptions],
) -> Trained:
    """Train a detector on labelled images of any size.

    Parameters
    ----------
    data
        A folder or a label file, as it is. Its format is recognised.
    out
        The model file to write, such as model.safetensors.
    preset
        The architecture and recipe: default; accurate, for a GPU and hours; or one of the papers': gfl-r50, sgr-r50,
        sgr-r101, sgr-swin-t, oriented-reppoints-r50.
    boxes
        What the model gives. By default oriented boxes, unless the labels have no orientation.
    from_
        A model to fine-tune. Its classes are matched by name.
    backbone
        Any timm model, in place of the preset's.
    weights
        A .safetensors file of the backbone's weights, in place of the download; or "random".
    set
        Changes to single values of the preset, such as losses.guidance=0.2. May be repeated.
    """
    if from_ is not None and (backbone or weights):
        raise LookdownError("--from brings its own backbone and weights. Leave out --backbone and --weights.")
    parent = None if from_ is None else as_model(from_)
    run = checked(data, out, options, parent.path if parent else None, weights)

    from lookdown.training import ranks
    from lookdown.training.presets import find_preset
    from lookdown.training.start import train_model

    settings = [*([set] if isinstance(set, str) else set), *([f"backbone={backbone}"] if backbone else [])]
    with ranks.joined():
        return with_curves(train_model(run, find_preset(preset), parent, weights, boxes, settings), run)
