"""The data and budget options that `train` and `extend` share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from lookdown.commands.lists import band_list, name_list
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.messages import say

if TYPE_CHECKING:
    from lookdown.training.options import Options
    from lookdown.training.result import Trained


class LearningOptions(TypedDict, total=False):
    """Data and budget options.

    Parameters
    ----------
    val
        Labelled images to score at the end, never trained on. By default the data's own validation split, if any.
    images
        The image, or folder of images, that the labels describe, if they do not lie beside them.
    val_images
        The same for --val, if they are other ones.
    classes
        Learn only these classes, as a,b.
    keep
        Which images to learn from: all; those holding one of --classes; or those and the ones without any label.
    splits
        The data's own splits to learn from, as train,val. Then only --val is scored.
    class_column
        The column of GIS labels that holds the class.
    area
        Polygons of the ground that was labelled, for GIS labels.
    bands
        The bands to use, counted from 1, as 3,2,1.
    resolution
        Metres per pixel, for images that do not say, or say it wrongly.
    scale
        Model pixels per image pixel. By default it follows from the objects' sizes, or from the model.
    minutes
        The time that the whole command may take.
    epochs
        Passes over the labelled ground, in place of --minutes. The same seed then gives the same model.
    seed
        Seeds the crops and the fresh weights.
    resume
        Go on with an interrupted run of the same command.
    overwrite
        Replace an existing model, or an unfinished run, at --out.
    """

    val: str | Path | None
    images: str | Path | None
    val_images: str | Path | None
    classes: str | Sequence[str] | None
    keep: Literal["all", "holding", "holding-or-empty"]
    splits: str | Sequence[str] | None
    class_column: str | None
    area: str | Path | None
    bands: str | Sequence[int] | None
    resolution: float | None
    scale: float | None
    minutes: float | None
    epochs: int | None
    seed: int
    resume: bool
    overwrite: bool


def checked(data: str | Path, out: str | Path, given: LearningOptions, *inputs: str | Path | None) -> "Options":
    """The options of a run whose clock starts now, and whose output can be written without loss."""
    from lookdown.training.options import Options

    lists: dict[str, Any] = {"classes": name_list(given.get("classes")), "bands": band_list(given.get("bands"))}
    lists["splits"] = name_list(given.get("splits"))
    options = Options(data=data, out=Path(out), **{**given, **lists})
    options.check_output(*inputs)
    return options


def with_curves(trained: "Trained", options: "Options") -> "Trained":
    """Leave a run's learning curves beside its model. The run has succeeded even if they cannot be written."""
    from lookdown.report.curves import write_curves
    from lookdown.report.html import is_our_page
    from lookdown.training import ranks

    out = options.out.with_name(f"{options.out.name.removesuffix('.safetensors')}.curves.svg")
    if trained.history and not ranks.rank():
        try:
            check_output(out, overwrite=options.overwrite or is_our_page(out))
            write_curves(out, options.out.name, trained.history)
            say(f"Drew the learning curves in {out}.")
        except LookdownError as error:
            say(f"The model is saved, but not its learning curves: {error}")
    return trained
