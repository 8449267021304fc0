"""Choosing a data set's classes, and matching them between its splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.dataset import Dataset
from lookdown.formats.names import class_key
from lookdown.messages import some


def keep_classes(data: Dataset, wanted: Sequence[str], source: object, *, all_needed: bool = True) -> Dataset:
    """Only these classes' labels, in this order. One that labels nothing is an error if `all_needed`, else a note."""
    kept, missing = _choose(data.classes, wanted, source, all_needed)
    notes = (f"{source} has no labels of {some(missing)}.",) if missing else ()
    return replace(_relabel(data, kept), notes=data.notes + notes)


def share_classes(splits: Mapping[str, Dataset], wanted: Sequence[str] | None, source: object) -> dict[str, Dataset]:
    """The splits with one list of classes: all of theirs, or those `wanted`."""
    spellings: dict[str, str] = {}
    for name in (name for data in splits.values() for name in data.classes):
        spellings.setdefault(class_key(name), name)
    classes = list(spellings.values())
    kept = classes if wanted is None else _choose(classes, wanted, source, True)[0]
    return {split: _relabel(data, kept) for split, data in splits.items()}


def _choose(
    classes: Sequence[str], wanted: Sequence[str], source: object, all_needed: bool
) -> tuple[list[str], list[str]]:
    """The wanted names as the data spells them, and those that it lacks."""
    present = {class_key(name): name for name in classes}
    missing = [name for name in wanted if class_key(name) not in present]
    if len(missing) == len(wanted) or (missing and all_needed):
        raise LookdownError(
            f"{source} has no labels of the class {some(map(repr, missing or ['']))}. "
            f"Choose --classes among: {some(classes, 100)}."
        )
    return list(dict.fromkeys(present[key] for key in map(class_key, wanted) if key in present)), missing


def _relabel(data: Dataset, classes: Sequence[str]) -> Dataset:
    if tuple(classes) == data.classes:
        return data
    index = {class_key(name): label for label, name in enumerate(classes)}
    table = np.array([index.get(class_key(name), -1) for name in data.classes], np.int64)
    # A GIS feature without a class is held as a difficult object of the first class. It may be of any, so it stays.
    unnamed = (image.boxes.difficult & (image.boxes.labels == 0) & (data.format == "gis") for image in data.images)
    relabelled = (
        replace(image.boxes, labels=np.where(stays, table[:1].max(initial=0), table[image.boxes.labels]))
        for image, stays in zip(data.images, unnamed, strict=True)
    )
    images = (replace(one, boxes=boxes[boxes.labels >= 0]) for one, boxes in zip(data.images, relabelled, strict=True))
    return replace(data, classes=tuple(classes), images=tuple(images))
