"""What in a data set would hurt training, or flatter its scores."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from lookdown.formats.dataset import Dataset, LabelledImage, counted
from lookdown.formats.names import class_key

THINNEST = 1.0
"""Pixels. A box with a shorter side is a slip of the mouse."""
FEWEST_OBJECTS = 10


def image_problems(data: Dataset, sizes: Mapping[str, tuple[int, int]]) -> Iterator[str]:
    """Faults within one split. `sizes` has the width and height of each image that opens, by name."""
    found: dict[str, list[str]] = defaultdict(list)
    for image in data.images:
        boxes, name = image.boxes, image.name
        if name not in sizes:
            found["Images that cannot be read" if image.path else "Labels without an image"].append(name)
        sound = boxes[boxes.xywha[:, 2:4].min(axis=1) >= THINNEST]
        found["Degenerate boxes, under a pixel wide"] += [name] * (len(boxes) - len(sound))
        if name in sizes:
            bounds = boxes.bounds
            outside = ((bounds[:, 2:] <= 0) | (bounds[:, :2] >= sizes[name])).any(axis=1)
            found["Boxes wholly outside their image"] += [name] * int(outside.sum())
        if len(sound) > 1:
            _, _, w, h, angle = sound.xywha.T
            slant = (w - h) * np.sin(2 * angle)  # tells apart the two arms of a cross, which share their bounds
            distinct = np.unique(np.column_stack([sound.bounds, slant]).round() + 0, axis=0)
            found["Boxes drawn on top of another"] += [name] * (len(sound) - len(distinct))
    return (counted(problem, names) for problem, names in found.items() if names)


def class_problems(counts: Mapping[str, Mapping[str, int]]) -> Iterator[str]:
    """Faults of the class names and their numbers of objects, which are given by split."""
    names = list(dict.fromkeys(name for split in counts.values() for name in split))
    if alike := similar_names(names):
        yield counted("Class names that may mean the same", [" ~ ".join(group) for group in alike])
    taught = counts.get("train", counts.get("trainval", counts.get("")))
    if taught is not None:
        if unseen := [name for name in names if name not in taught]:
            yield counted("Classes that the training split lacks", unseen)
        if rare := [name for name, count in taught.items() if count < FEWEST_OBJECTS]:
            yield counted(f"Classes with fewer than {FEWEST_OBJECTS} objects to learn from", rare)
        if "val" in counts and (unscored := [name for name in taught if name not in counts["val"]]):
            yield counted("Classes that the validation split lacks", unscored)


def similar_names(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Groups that differ only in accents, punctuation, a plural or, from five letters on, one slip of the keyboard."""
    groups = defaultdict(list)
    for name in names:
        plain = re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", class_key(name)))
        word = plain.removesuffix("s") if len(plain) > 3 else plain
        slips = {word[:at] + word[at + 1 :] for at in range(len(word)) if len(word) > 4 and word[at].isalpha()}
        for key in {word, *slips}:
            groups[key].append(name)
    return sorted({tuple(group) for group in groups.values() if len(group) > 1})


def shared_images(splits: Mapping[str, Dataset]) -> Iterator[str]:
    """Images that occur twice: the same bytes, the same boxes, or Roboflow's variants of one original."""
    members = [(split, image) for split, data in splits.items() for image in data.images]
    lengths = [_length(image) for _, image in members]
    by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        by_length[length].append(index)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, (_, image) in enumerate(members):
        if image.path and lengths[index] and len(by_length[lengths[index]]) > 1:
            with Path(image.path).open("rb") as file:
                groups[hashlib.file_digest(file, "sha1").digest()].append(index)
        if len(image.boxes) > 1:
            groups[image.boxes.xywha.tobytes()].append(index)
        if ".rf." in image.name:
            groups["variants", image.name.partition(".rf.")[0]].append(index)
    found = defaultdict(list)
    seen = set()
    for key, group in groups.items():
        across = len({members[index][0] for index in group}) > 1
        if len(group) > 1 and (across or isinstance(key, bytes)) and tuple(group) not in seen:
            seen.add(tuple(group))
            names = (f"{members[index][0]}/{members[index][1].name}".lstrip("/") for index in group[:3])
            found["Duplicate images across splits" if across else "Duplicate images"].append(" = ".join(names))
    return (counted(problem, names) for problem, names in found.items())


def _length(image: LabelledImage) -> int:
    try:
        with Path(image.path or "").open("rb") as file:
            return file.seek(0, 2)
    except OSError:
        return 0
