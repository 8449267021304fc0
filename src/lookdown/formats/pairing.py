"""Giving each sheet of labels its image, and its coordinates the frame of that image as it is shown."""

import struct
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.folders import image_stem, images_in
from lookdown.formats.image_index import kinship
from lookdown.formats.labels.load import load_head
from lookdown.formats.labels.sheet import Sheet
from lookdown.formats.layout import Part
from lookdown.formats.names import class_key, unique_names
from lookdown.formats.recognise import FORMATS
from lookdown.geometry import Floats
from lookdown.imagery import image_size
from lookdown.messages import some

SIZE_TOLERANCE = 0.02
"""Some public sets state a nominal size that is a few pixels off."""
Remarks = dict[str, list[str]]
"""For each thing skipped or assumed, the name of the image or file, once for each case."""


@dataclass(slots=True)
class Pair:
    sheet: Sheet
    image: Path | None
    name: str
    matrix: Floats | None = None
    """(2, 3) from the sheet's coordinates to the image's pixels, where they differ."""


def pair(sheets: list[Sheet], part: Part, need_images: bool, remarks: Remarks) -> list[Pair]:
    """One pair for each usable image. What is left out is entered in `remarks`."""
    per_image, pairs, lost, waiting = FORMATS[part.format].per_image, [], [], []
    for sheet in sheets:
        stem = image_stem(sheet.source.stem if per_image else sheet.image)
        if part.members is None or class_key(stem) in part.members:
            if sheet.labelled:
                pairs.append(Pair(sheet, _image_of(sheet, part, per_image), stem))
            else:
                waiting.append(stem)
    remarks["Skipped images that nobody has annotated yet"] += waiting
    if per_image:
        _keep_to_nearest_folder(pairs)
    elif len(pairs) == 1 and not (one := pairs[0]).image and one.sheet.size:  # renamed together with its label file
        one.image = part.index.named_like(one.sheet.source)
        remarks[f"Images taken for the missing {one.sheet.image}"] += [one.image.name] if one.image else []
    claims: dict[Path, Pair] = {}
    for one in pairs:
        if (image := one.image) and (rival := claims.setdefault(image, one)) is not one:
            claims[image] = _settle(rival, one, per_image)
    usable = []
    for one in pairs:
        if one.image is None and (need_images or (one.sheet.unit and not one.sheet.size)):
            lost.append(one.sheet.source.name if per_image else one.sheet.image)
        elif _frame(one, remarks):
            usable.append(one)
    if lost and len(lost) == len(pairs):
        raise LookdownError(
            f"No image was found for the labels in {pairs[0].sheet.source.parent} ({some(lost, 3)}). "
            "Name the images' folder with --images."
        )
    remarks["Skipped labels whose image was not found"] += lost
    usable += _backgrounds(part, claims.keys(), part.elsewhere.union(map(class_key, waiting)), remarks)
    _name_uniquely(usable)
    return usable


def _backgrounds(part: Part, claimed: Set[Path], known: Set[str], remarks: Remarks) -> Iterator[Pair]:
    """Name the images without labels. Only in YOLO sets are they background; elsewhere they may be unlabelled."""
    folders = {image.parts[:-1]: image for image in claimed} if part.members is None else {}
    listed = {image.parts[:-1] for image in part.images}
    beside = [image for folder, one in folders.items() if folder not in listed for image in images_in(one.parent)]
    spare = [image for image in (*part.images, *beside) if image not in claimed and class_key(image.stem) not in known]
    if spare and part.members:  # some sets keep a second copy of each image in its split's folder
        stems = {image.stem for image in claimed} if part.format != "yolo" else ()
        spare = [image for image in spare if image.stem not in stems]
    labelled = {image.with_suffix("") for image in claimed} if spare and part.format == "yolo" else ()
    for image in spare:
        copy = image.with_suffix("") in labelled
        if part.format == "yolo" and (part.members or image.parts[:-1] in folders) and image.exists() and not copy:
            remarks["Images without a label file, which YOLO takes for background"].append(image.name)
            yield Pair(Sheet(image), image, image.stem)
        else:
            remarks["Skipped images without labels (an empty label file marks background)"].append(image.name)


def _image_of(sheet: Sheet, part: Part, per_image: bool) -> Path | None:
    if per_image and (image := part.index.named_like(sheet.source, sheet.image)):
        return image
    image = part.index.referred_to(sheet.source, sheet.image) if sheet.image else None
    return image if not (image and per_image) or part.index.may_label(sheet.source, image) else None


def _keep_to_nearest_folder(pairs: list[Pair]) -> None:
    """A label whose own image is missing must not take the namesake in a farther folder than its neighbours'."""
    found = [(one, one.sheet.source.parts[:-1], one.image.parts[:-1]) for one in pairs if one.image]
    nearest: dict[tuple[str, ...], int] = {}
    for folder, other in {(folder, other) for _, folder, other in found}:
        nearest[folder] = max(nearest.get(folder, 0), kinship(folder, other)[1])
    for one, folder, other in found:
        if kinship(folder, other)[1] < nearest[folder]:
            one.image = None


def _settle(first: Pair, second: Pair, per_image: bool) -> Pair:
    """Of two sheets that claim one image, the one that fits it better keeps it."""
    image = first.image
    assert image is not None

    def fit(one: Pair) -> tuple[object, ...]:
        stated = [] if per_image else one.sheet.image.replace("\\", "/").split("/")
        folder = one.sheet.source.parts[:-1]
        if per_image:
            return one.name == image.stem, *kinship(folder, image.parts[:-1])[:2], folder[-1] == image.parts[-2]
        return stated[-1] == image.name, stated[-2:-1] == [image.parts[-2]], kinship(folder, image.parts[:-1])[1]

    if fit(first) == fit(second):
        raise LookdownError(
            f"{image} is labelled twice, in {first.sheet.source} and in {second.sheet.source}. "
            "Give just one file or folder of labels as the data, with each image in it once."
        )
    winner, loser = sorted((first, second), key=fit, reverse=True)
    loser.image = None
    return winner


def _frame(one: Pair, remarks: Remarks) -> bool:
    """Set the pair's matrix. False if the labels cannot be laid on the image."""
    stated, unit = one.sheet.size, one.sheet.unit
    if not one.sheet.names or not (stated or unit):
        return True
    if stated and not unit and (not one.image or _plainly_of_size(one.image, *map(int, stated))):
        return True
    try:
        width, height = image_size(one.image) if one.image else stated or (1, 1)
    except LookdownError:
        remarks["Skipped images that cannot be read"].append(one.name)
        return False
    if unit:
        one.matrix = np.array([[width / unit[0], 0, 0], [0, height / unit[1], 0]])
    elif stated and one.image and stated != (width, height):
        if stated == (height, width) and (matrix := _upright_matrix(one.image, width, height)) is not None:
            one.matrix = matrix
            remarks["Photos labelled as stored, whose labels were turned by their EXIF tag"].append(one.name)
        elif max(abs(stated[0] / width - 1), abs(stated[1] / height - 1)) > SIZE_TOLERANCE:
            sizes = f"{one.name} ({stated[0]:g}×{stated[1]:g}, but {width}×{height})"
            remarks["Skipped images that are not of the size that their labels state"].append(sizes)
            return False
    return True


def _plainly_of_size(image: Path, width: int, height: int) -> bool:
    """Whether the first bytes show a PNG or colour JPEG of this size without EXIF. Far quicker than opening it."""
    try:
        head = load_head(image, 1024)
        png, jpeg = b"IHDR" + struct.pack(">II", width, height), b"\0\x11\x08" + struct.pack(">HH", height, width)
    except (LookdownError, struct.error):
        return False
    return (png in head or jpeg in head) and b"Exif" not in head and b"eXIf" not in head


def _upright_matrix(image: Path, width: float, height: float) -> Floats | None:
    """From a photo as stored to the photo as shown (`width` by `height`), if its EXIF tag swaps the sides."""
    from PIL import ExifTags, Image

    try:
        with Image.open(image) as photo:
            orientation = photo.getexif().get(ExifTags.Base.Orientation)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    if orientation not in (5, 6, 7, 8):
        return None
    x = (0, -1, width) if orientation in (6, 7) else (0, 1, 0)
    return np.array([x, (-1, 0, height) if orientation in (7, 8) else (1, 0, 0)], dtype=float)


def _name_uniquely(pairs: list[Pair]) -> None:
    paths = [
        one.image
        or one.sheet.source.parent.joinpath(*one.sheet.image.replace("\\", "/").split("/")[:-1], f"{one.name}._")
        for one in pairs
    ]
    for one, name in zip(pairs, unique_names(paths), strict=True):
        one.name = name
