"""The `inspect` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.messages import say
from lookdown.model.file import Model, as_model

MODEL_SUFFIXES = (".safetensors", ".pt", ".pth", ".ckpt", ".onnx")
"""Other programs' models are among them, so that the message says what is wrong with them."""


@dataclass(frozen=True)
class Inspection:
    """What was found. `str()` is the text that the command prints, and `facts` what `--json` does."""

    facts: dict[str, Any]

    def __str__(self) -> str:
        from lookdown.report.text import as_text

        return as_text(self.facts)


def inspect(
    path: ModelArgument,
    *,
    json: bool = False,
    images: str | Path | None = None,
    area: str | Path | None = None,
    class_column: str | None = None,
    sheet: str | Path | None = None,
    overwrite: bool = False,
) -> Inspection | dict[str, Any]:
    """Describe a data set (with what would hurt training), a raster or a model.

    Parameters
    ----------
    path
        A folder or file of labels, an image or raster, or a model file.
    json
        Give one JSON object in place of text.
    images
        The labels' images, if they are not beside them.
    area
        A GIS file with the polygons that were labelled.
    class_column
        The column of a GIS or CSV file that holds the classes.
    sheet
        Also draw a data set's labels on a sample of its images, into this .png or .jpg file.
    overwrite
        Replace that picture if it exists.
    """
    from lookdown.formats.classes import share_classes
    from lookdown.formats.read import read_splits
    from lookdown.imagery import open_raster
    from lookdown.report import summary
    from lookdown.report.contact_sheet import contact_sheet
    from lookdown.report.picture import save_picture
    from lookdown.report.suffixes import PICTURE_SUFFIXES

    if isinstance(path, Model) or Path(path).suffix.lower() in MODEL_SUFFIXES:
        facts = summary.describe_model(as_model(path))
    elif _is_raster(path):
        with open_raster(path) as raster:
            facts = summary.describe_raster(raster)
    else:
        if sheet and Path(sheet).suffix.lower() not in PICTURE_SUFFIXES:
            raise LookdownError(f"--sheet {sheet} is no picture's name. End it in {' or '.join(PICTURE_SUFFIXES)}.")
        splits = share_classes(read_splits(path, images=images, area=area, class_column=class_column), None, path)
        if sheet:
            inputs = (image.path for data in splits.values() for image in data.images if image.path)
            check_output(Path(sheet), overwrite=overwrite, inputs=inputs, option="--sheet")
            save_picture(contact_sheet(splits), sheet)
            say(f"Drew the labels in {sheet}.")
        facts = summary.describe_dataset(splits)
    if sheet and facts["kind"] != "data set":
        raise LookdownError(f"--sheet draws a data set's labels, but this is a {facts['kind']}. Leave it out.")
    return facts if json else Inspection(facts)


def _is_raster(path: str | Path) -> bool:
    """By its suffix or, where that is neither an image's nor a label file's, by whether it opens as one."""
    from lookdown.formats.recognise import LABEL_SUFFIXES
    from lookdown.imagery import IMAGE_SUFFIXES, image_size
    from lookdown.imagery.opening import is_gdal_name

    suffix = Path(path).suffix.lower().partition(":")[0]
    if suffix in LABEL_SUFFIXES or Path(path).is_dir():
        return False
    try:
        return suffix in IMAGE_SUFFIXES or is_gdal_name(path) or bool(image_size(path))
    except LookdownError:
        return False
