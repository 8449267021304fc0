"""Reading a data set as the user has it. Its format and its splits are recognised."""

import gc
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.files import split_layer
from lookdown.formats import yolo_project
from lookdown.formats.assemble import assemble
from lookdown.formats.classes import keep_classes
from lookdown.formats.dataset import Dataset, counted
from lookdown.formats.folders import absolute
from lookdown.formats.labels import table, yolo
from lookdown.formats.labels.sheet import Sheet
from lookdown.formats.layout import Part, find_parts, join
from lookdown.formats.names import SPLITS
from lookdown.formats.pairing import Remarks, pair
from lookdown.formats.recognise import FORMATS
from lookdown.imagery import open_raster
from lookdown.messages import some

STAND_INS = {"train": "trainval", "val": "test"}


def read_dataset(
    path: str | Path,
    *,
    split: str | None = None,
    images: str | Path | None = None,
    classes: Sequence[str] | None = None,
    area: str | Path | None = None,
    class_column: str | None = None,
    horizontal: bool = False,
    need_images: bool = True,
) -> Dataset:
    """One split of the labels in a folder, a label file, a data.yaml or a list such as ImageSets/Main/test.txt.

    `split` picks among a folder's own splits, and must be given if it has several; "trainval" stands in for a missing
    "train", and "test" for "val". `classes` keeps only those labels, in that order, and all images. `horizontal` gives
    upright boxes: the files' own where they have both kinds. Without `need_images`, labels whose image is not found
    are kept.
    """
    parts = _parts(path, images, horizontal)
    if split == "trainval" and split not in parts and {"train", "val"} <= parts.keys():
        parts[split] = join(parts["train"], parts["val"])
    name = next(iter(parts)) if len(parts) == 1 else split if split in parts else STAND_INS.get(split or "")
    if name is None or name not in parts:
        raise LookdownError(
            f"{path} holds the splits {some(parts)}{f', but no {split}' if split else ''}. "
            "Give one split's folder, label file or list as the data."
        )
    data = _read(parts[name], path, images, area, class_column, horizontal, need_images)
    if split and name not in ("", split):
        data = replace(data, notes=(f"{path} has no {split} split, so its {name} split was read.", *data.notes))
    return data if classes is None else keep_classes(data, classes, path, all_needed=split != "val")


def read_splits(
    path: str | Path,
    *,
    images: str | Path | None = None,
    area: str | Path | None = None,
    class_column: str | None = None,
    horizontal: bool = False,
) -> dict[str, Dataset]:
    """Every split by name, or the whole set under "". Labels whose image is not found are kept."""
    parts = _parts(path, images, horizontal)
    if {"train", "val"} <= parts.keys():
        parts.pop("trainval", None)
    order = sorted(parts, key=("", *SPLITS).index)
    return {name: _read(parts[name], path, images, area, class_column, horizontal, False) for name in order}


def has_validation(path: str | Path) -> bool:
    """Whether the data has both a training and a validation split of its own."""
    parts = _parts(path, None, False)
    return "val" in parts and ("train" in parts or "trainval" in parts)


def _parts(path: str | Path, images: str | Path | None, horizontal: bool) -> dict[str, Part]:
    file, _ = split_layer(path)
    if not file.is_file() and not file.is_dir():
        raise LookdownError(f"{path} does not exist, or is neither a file nor a folder. Check the path.")
    return find_parts(absolute(path), absolute(images) if images else None, horizontal)


def _read(
    part: Part,
    source: str | Path,
    images: str | Path | None,
    area: str | Path | None,
    class_column: str | None,
    horizontal: bool,
    need_images: bool,
) -> Dataset:
    if part.format == "gis":
        return _read_gis(part, images, area, class_column, horizontal)
    if images and not Path(images).exists():
        raise LookdownError(f"--images {images} does not exist. Check the path.")
    remarks: Remarks = defaultdict(list)
    with _without_collection():
        pairs = pair(list(_sheets(part, class_column, remarks)), part, need_images, remarks)
        data = assemble(pairs, part.format, horizontal, remarks)
    notes = [counted(remark, names) for remark, names in remarks.items() if names]
    if not data.images:
        raise LookdownError(f"{source} holds no usable labelled image. {'. '.join([*part.notes, *notes])}".strip())
    data = replace(data, notes=(*part.notes, *notes))
    return _within(data, area) if area else data


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes millions of small objects and no cycles, so Python's collector would only walk them in vain."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _sheets(part: Part, class_column: str | None, remarks: Remarks) -> Iterator[Sheet]:
    read = FORMATS[part.format].read
    assert read is not None
    known: dict[Path, tuple[dict[int, str] | None, tuple[str, ...]]] = {}
    for file in part.files:
        if part.format == "yolo":
            if (folder := file.parent) not in known:
                names = yolo_project.class_names(folder, part.settings)
                known[folder] = names, tuple(names[number] for number in sorted(names)) if names else ()
                if not names:
                    remarks["Folders with no data.yaml or classes.txt, whose classes are called by number"] += [
                        str(folder)
                    ]
            yield from yolo.read(file, *known[folder])
        else:
            yield from table.read(file, class_column) if part.format == "csv" else read(file)


def _read_gis(
    part: Part, images: str | Path | None, area: str | Path | None, class_column: str | None, horizontal: bool
) -> Dataset:
    from lookdown.formats.gis import read_gis

    def is_area(file: Path) -> bool:  # either may be a layer's name, which is no path
        return bool(area and Path(area).exists() and file.exists() and file.samefile(area))

    layers = [file for file in part.files if not is_area(file)] or part.files
    # A file for each tile is one set. Other neighbours may be anything, such as the study area.
    tiles = len({re.sub(r"\d+", "", file.name) for file in layers}) == 1
    if not tiles and not (all(map(part.index.named_like, layers)) and len({f.stem for f in layers}) == len(layers)):
        names = some(file.name for file in layers)
        raise LookdownError(f"{layers[0].parent} holds several GIS files ({names}). Give the one with the labels.")
    data = read_gis(layers, images=images, area=area, class_column=class_column)
    if horizontal:
        data = replace(data, images=tuple(replace(i, boxes=i.boxes.upright()) for i in data.images), oriented=False)
    return replace(data, notes=(*part.notes, *data.notes))


def _within(data: Dataset, area: str | Path) -> Dataset:
    """Mark the ground that was labelled, for labels in pixels over georeferenced images."""
    import shapely

    from lookdown.formats.gis import read_area
    from lookdown.formats.ground import on_ground

    images = []
    for image in data.images:
        if image.path is None:
            raise LookdownError(f"--area needs the image of {image.name}. Name the images' folder with --images.")
        with open_raster(image.path) as raster:
            ground = shapely.union_all(read_area(area, raster))
        if not ground.is_empty:
            images.append(replace(image, boxes=on_ground(image.boxes, ground), area=ground))
    if not images:
        raise LookdownError(f"The polygons of {area} lie on none of the labelled images. Check --area.")
    inside = {image.name: len(image.boxes) for image in images}
    lost = [image.name for image in data.images for _ in range(len(image.boxes) - inside.get(image.name, 0))]
    away = [image.name for image in data.images if image.name not in inside]
    notes = [
        counted(f"Skipped {what} outside --area", names)
        for what, names in (("objects", lost), ("images", away))
        if names
    ]
    return replace(data, images=tuple(images), notes=(*data.notes, *notes))
