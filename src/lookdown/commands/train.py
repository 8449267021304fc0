"""`lookdown train`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from lookdown.commands.learning import LearningOptions, checked
from lookdown.commands.models import ModelArgument
from lookdown.model.file import as_model
from lookdown.training.result import Trained


def train(
    data: str | Path,
    out: str | Path,
    *,
    preset: str = "default",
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
        The architecture and recipe.
    from_
        A model to fine-tune. Its classes are matched by name.
    backbone
        Any timm model, in place of the preset's.
    weights
        A .safetensors file of the backbone's weights, in place of the download; or "random".
    set
        Changes to single values of the preset, such as losses.guidance=0.2. May be repeated.
    """
    parent = None if from_ is None else as_model(from_)
    run = checked(data, out, options, parent and parent.path, weights)

    from lookdown.training import ranks
    from lookdown.training.presets import change, find_preset
    from lookdown.training.start import train_model

    recipe = change(find_preset(preset), [*set, *([f"backbone={backbone}"] if backbone else [])])
    with ranks.joined():
        return train_model(run, recipe, parent, weights)
