"""From sheets paired with images to a data set: one list of classes, and all boxes fitted in one pass."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from unicodedata import normalize

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.names import class_key
from lookdown.formats.pairing import Pair, Remarks
from lookdown.geometry import Boxes, corners, polygon_boxes, transform_points
from lookdown.messages import some

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def assemble(pairs: list[Pair], format: str, horizontal: bool, remarks: Remarks) -> Dataset:
    """Classes are those that label something: in the files' own order where they list them, else sorted."""
    counts = Counter(chain.from_iterable(one.sheet.names for one in pairs))
    lists = {id(one.sheet.declared): one.sheet.declared for one in pairs}
    declared = list(dict.fromkeys(chain.from_iterable(lists.values())))
    classes, labels = _classes(counts, declared, remarks)
    if damaged := [name for name in counts if CONTROL.search(name)]:
        source = next(one.sheet.source for one in pairs if damaged[0] in one.sheet.names)
        raise LookdownError(f"{source}: the class name {damaged[0]!r} holds a control character. Correct it.")
    if len(classes) > limits.CLASSES:
        raise LookdownError(
            f"The labels in {pairs[0].sheet.source.parent} have more than {limits.CLASSES:,} classes "
            f"({some(classes)}). Check that these are names of classes."
        )
    outlines: list[Sequence[float]] = []
    for one in pairs:
        own = one.sheet.outlines
        if horizontal and one.sheet.upright:
            own = [one.sheet.upright.get(index, outline) for index, outline in enumerate(own)]
        outlines += own if one.matrix is None else _moved(own, one)
        for remark in one.sheet.remarks:
            remarks[remark].append(one.name)
    boxes = replace(
        _fit(outlines, horizontal),
        labels=np.array([labels[name] for one in pairs for name in one.sheet.names], np.int64),
        difficult=np.array([flag for one in pairs for flag in one.sheet.difficult], bool),
    )
    images, start = [], 0
    for one in pairs:
        own_boxes = boxes[start : (start := start + len(one.sheet.names))]
        path = str(one.image) if one.image else None
        size = (round(stated[0]), round(stated[1])) if (stated := one.sheet.size) and not path else None
        images.append(LabelledImage(one.name, path, own_boxes, None, one.sheet.resolution, size))
    return Dataset(classes, tuple(images), format, not horizontal and any(one.sheet.oriented for one in pairs))


def _classes(counts: Counter[str], declared: list[str], remarks: Remarks) -> tuple[tuple[str, ...], dict[str, int]]:
    """The names, each in its commonest spelling, and every spelling's index."""
    spellings = defaultdict(list)
    for name, _ in counts.most_common():
        spellings[class_key(name)].append(name)
    order = {key: rank for rank, key in enumerate(dict.fromkeys(map(class_key, declared)))}
    keys = sorted(spellings, key=lambda key: (order.get(key, len(order)), key))
    remarks["Classes whose spellings were joined"] += [
        " = ".join(names) for names in spellings.values() if len(names) > 1
    ]
    remarks["Listed classes that label nothing, left out"] += [n for n in declared if class_key(n) not in spellings]
    labels = {name: index for index, key in enumerate(keys) for name in spellings[key]}
    return tuple(" ".join(normalize("NFC", spellings[key][0]).split()) for key in keys), labels


def _moved(outlines: list[Sequence[float]], one: Pair) -> list[list[float]]:
    assert one.matrix is not None
    points = np.fromiter(chain.from_iterable(outlines), float).reshape(-1, 2)
    values, end = transform_points(points, one.matrix).ravel().tolist(), 0
    return [values[end : (end := end + len(outline))] for outline in outlines]


def _fit(outlines: list[Sequence[float]], horizontal: bool) -> Boxes:
    """Quadrilaterals stay as drawn; any other outline becomes the least rectangle around it, or its bounds."""
    four = np.array([len(outline) == 8 for outline in outlines], bool)
    quads = np.empty((len(outlines), 4, 2))
    quads[four] = np.fromiter(chain.from_iterable(o for o in outlines if len(o) == 8), float).reshape(-1, 4, 2)
    if polygons := [np.reshape(outline, (-1, 2)) for outline in outlines if len(outline) != 8]:
        extremes = [[*points.min(0), *points.max(0)] for points in polygons] if horizontal else []
        quads[~four] = Boxes.from_bounds(extremes).corners if horizontal else corners(polygon_boxes(polygons))
    if horizontal:
        return Boxes.from_bounds(np.concatenate([quads.min(axis=1), quads.max(axis=1)], axis=1))
    return Boxes.from_quads(quads)
