"""The `convert` command."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lookdown.commands.lists import name_list
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.messages import say

if TYPE_CHECKING:
    from lookdown.formats.dataset import Dataset
    from lookdown.formats.results import SceneResult

TABLE_FORMATS = ("geojson", "gpkg", "parquet", "csv")
"""These are written as detections are, with a score of 1."""
SUFFIXES = {".json": "coco", ".xml": "cvat", ".geoparquet": "parquet", **{f".{name}": name for name in TABLE_FORMATS}}


@dataclass(frozen=True)
class Converted:
    out: Path
    format: str
    images: int
    objects: int

    def __str__(self) -> str:
        return f"Wrote {self.objects:,} objects of {self.images:,} images to {self.out} ({self.format})."


def convert(
    data: str | Path,
    *,
    out: str | Path,
    format: str | None = None,
    images: str | Path | None = None,
    classes: str | Sequence[str] | None = None,
    area: str | Path | None = None,
    class_column: str | None = None,
    horizontal: bool = False,
    overwrite: bool = False,
) -> Converted:
    """Write a data set's labels in another format. Splits stay apart, and images are linked, not copied.

    Parameters
    ----------
    data
        A folder or file of labels, in any format that is read.
    out
        A folder, or a file for the formats that have one.
    format
        dota, yolo, voc, labelme, coco, cvat, geojson, gpkg, parquet or csv. By default the suffix of --out tells.
    images
        The labels' images, if they are not beside them.
    classes
        Keep only these classes, in this order: a,b.
    area
        A GIS file with the polygons that were labelled.
    class_column
        The column of a GIS or CSV file that holds the classes.
    horizontal
        Write upright boxes.
    overwrite
        Replace files that are in the way.
    """
    from lookdown.formats.classes import share_classes
    from lookdown.formats.labels.page import Style
    from lookdown.formats.read import read_splits
    from lookdown.formats.results import write_results
    from lookdown.formats.write import PER_IMAGE, is_one_file, pages_of, write_labels

    out = Path(out)
    format = _format(out, format)
    one_file = is_one_file(out, format) or (format in TABLE_FORMATS and out.suffix.lower() in SUFFIXES)
    check_output(out, overwrite=overwrite, inputs=filter(None, (data, area)), folder=not one_file)
    if format in PER_IMAGE and (out / PER_IMAGE[format][1]).parent.resolve() == Path(data).resolve():
        raise LookdownError(f"The labels would be written over those in {data}. Choose another --out.")
    splits = read_splits(data, images=images, area=area, class_column=class_column, horizontal=horizontal)
    splits = share_classes(splits, name_list(classes), data)
    if one_file and len(splits) > 1:
        raise LookdownError(
            f"{data} holds the splits {', '.join(splits)}, which one file would mix. "
            f"Give a folder as --out with --format {format}, or one split as the data."
        )
    for split, one in splits.items():
        for note in (*one.notes, *_losses(one, format)):
            say(f"{split}: {note}" if split else note)
    if format in TABLE_FORMATS:
        for split, one in splits.items():
            write_results(_scenes(one), out if one_file else out / f"{split or 'labels'}.{format}", format)
    else:
        style = Style(next(iter(splits.values())).classes, any(one.oriented for one in splits.values()))
        write_labels({split: pages_of(one) for split, one in splits.items()}, style, out, format)
    written = [image for one in splits.values() for image in one.images]
    return Converted(out, format, len(written), sum(len(image.boxes) for image in written))


def _format(out: Path, format: str | None) -> str:
    from lookdown.formats.write import LABEL_FORMATS

    known, by_suffix = (*LABEL_FORMATS, *TABLE_FORMATS), SUFFIXES.get(out.suffix.lower())
    name = format.lower() if format else by_suffix
    if name not in known:
        problem = f"--format {format} is unknown" if format else f"The name {out} tells no format"
        raise LookdownError(f"{problem}. Choose --format from {', '.join(known)}.")
    if by_suffix not in (None, name) and (name, by_suffix) != ("geojson", "coco"):
        raise LookdownError(f"The name {out} asks for {by_suffix}, but --format for {name}. Change one of them.")
    return name


def _losses(data: "Dataset", format: str) -> Iterator[str]:
    """What the format cannot hold."""
    from lookdown.formats.dataset import counted

    hard = [image.name for image in data.images for _ in range(image.boxes.difficult.sum())]
    if hard and format in ("yolo", *TABLE_FORMATS):
        yield counted(f"Difficult objects, which {format} cannot mark", hard)
    if format in TABLE_FORMATS and (empty := [image.name for image in data.images if not len(image.boxes)]):
        yield counted(f"Images without objects, which {format} cannot list", empty)
    if partial := [image.name for image in data.images if image.area is not None]:
        yield counted(f"Partly labelled images; {format} cannot say which part, so train with --area", partial)
    if format == "dota" and (spaced := [name for name in data.classes if " " in name]):
        yield counted("Class names with spaces, which lookdown reads but the DOTA devkit does not", spaced)


def _scenes(data: "Dataset") -> Iterator["SceneResult"]:
    from lookdown.formats.results import SceneResult
    from lookdown.imagery import open_raster

    for image in data.images:
        if image.path is None:
            raise LookdownError(f"This format needs the image {image.name}. Name its folder with --images.")
        with open_raster(image.path) as raster:
            size, place = (raster.width, raster.height), raster.georeference
        yield SceneResult(image.name, image.path, *size, place, replace(image.boxes, quads=None), data.classes)
