"""Giving each sheet of labels its image, and its coordinates the frame of that image as it is shown."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.folders import absolute, image_stem, kinship
from lookdown.formats.labels.sheet import Sheet
from lookdown.formats.layout import Part
from lookdown.formats.names import class_key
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


def pair(sheets: Iterable[Sheet], part: Part, need_images: bool, remarks: Remarks) -> list[Pair]:
    """One pair for each usable image. What is left out is entered in `remarks`."""
    per_image, pairs, lost = FORMATS[part.format].per_image, [], []
    claims: dict[Path, Pair] = {}
    for sheet in sheets:
        stem = image_stem(sheet.source.stem if per_image else sheet.image)
        if part.members is not None and class_key(stem) not in part.members:
            continue
        if not sheet.labelled:
            remarks["images are listed as not yet annotated and were skipped"].append(stem)
            continue
        pairs.append(one := Pair(sheet, _image_of(sheet, part, per_image), stem))
        if one.image and (rival := claims.setdefault(one.image, one)) is not one:
            claims[one.image] = _settle(rival, one, per_image)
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
    remarks["labelled images were not found, and were skipped"] += lost
    folders = {image.parts[:-1] for image in claims} if part.members is None and part.images else set()
    expected = dict.fromkeys([*part.images, *(image for image in part.index.images if image.parts[:-1] in folders)])
    for image in (image for image in expected if image not in claims):
        if part.format == "yolo" and (image.parts[:-1] in folders or part.settings or part.members) and image.exists():
            usable.append(Pair(Sheet(image), image, image.stem))
            remarks["images have no label file and are background, as YOLO has it"].append(image.name)
        else:
            remarks["images have no labels and were skipped (an empty label file marks background)"].append(image.name)
    _name_uniquely(usable)
    return usable


def _image_of(sheet: Sheet, part: Part, per_image: bool) -> Path | None:
    if per_image and (image := part.index.named_like(sheet.source, sheet.image)):
        return image
    if not sheet.image:
        return None
    if image := part.index.referred_to(sheet.source, sheet.image):
        return image if not per_image or kinship(sheet.source.parts[:-1], image.parts[:-1])[0] else None
    try:
        stated = absolute(sheet.source.parent / sheet.image.replace("\\", "/"))
        return stated if stated.is_file() else None
    except (OSError, ValueError):
        return None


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
    try:
        width, height = image_size(one.image) if one.image else stated or (1, 1)
    except LookdownError:
        remarks["images cannot be read and were skipped"].append(one.name)
        return False
    if unit:
        one.matrix = np.array([[width / unit[0], 0, 0], [0, height / unit[1], 0]])
    elif stated and one.image and stated != (width, height):
        if stated == (height, width) and (matrix := _upright_matrix(one.image, width, height)) is not None:
            one.matrix = matrix
            remarks["photos were labelled as stored, and their labels were turned as their EXIF tag says"].append(
                one.name
            )
        elif max(abs(stated[0] / width - 1), abs(stated[1] / height - 1)) > SIZE_TOLERANCE:
            sizes = f"{one.name} ({stated[0]:g}×{stated[1]:g}, but {width}×{height})"
            remarks["images differ in size from what their labels state, and were skipped"].append(sizes)
            return False
    return True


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
    """An image's name is its stem; where stems collide, with the folders that tell them apart before it."""
    groups = defaultdict(list)
    for one in pairs:
        one.name = one.image.stem if one.image else one.name
        groups[one.name].append(one)
    for group in (group for group in groups.values() if len(group) > 1):
        paths = [one.image or one.sheet.source.parent / one.sheet.image.replace("\\", "/") / "_" for one in group]
        telling = [level for level in zip(*(path.parts[:-1] for path in paths), strict=False) if len(set(level)) > 1]
        if not telling and not group[0].image:
            raise LookdownError(f"{group[0].name} is labelled twice in {group[0].sheet.source.parent}. Keep one.")
        for index, one in enumerate(group):
            one.name = "_".join([*(level[index] for level in telling), one.name]) if telling else paths[index].name
    seen: Counter[str] = Counter()
    for one in pairs:
        seen[one.name] += 1
        one.name += f"~{seen[one.name]}" if seen[one.name] > 1 else ""
