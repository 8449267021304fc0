"""Pairing detections with labelled objects, by the rule of PASCAL VOC and the DOTA devkit."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from lookdown.formats.dataset import Dataset
from lookdown.formats.names import class_key
from lookdown.geometry import Boxes, Flags, Floats, Indices, bounds_pairs, polygon_iou
from lookdown.geometry.arrays import by_falling
from lookdown.messages import some

AT_ONCE = 2**14
"""Detections whose overlaps are held together."""


class Outcome(IntEnum):
    """What a detection counts as."""

    FALSE = 0
    TRUE = 1
    IGNORED = 2


@dataclass(frozen=True, eq=False)
class Matching:
    """Every detection of a data set beside its nearest object. Both sets of boxes run image by image."""

    data: Dataset
    known: Flags
    """For each of the data's classes, whether the detector has it."""
    truth: Boxes
    """The M objects. Those centred outside the labelled ground are marked difficult."""
    truth_images: Indices
    """(M,) indices into `data.images`."""
    found: Boxes
    """The N detections in the data's images and classes, labelled as the data is."""
    found_images: Indices
    outside: Flags
    """(N,) detections centred outside the labelled ground."""
    ranking: Indices
    """(N,) the detections by class, then by falling score."""
    nearest: Indices
    """(N,) the object of its image and class that each detection overlaps most, or -1."""
    iou: Floats
    """(N,) that overlap."""
    strays: tuple[str, ...]
    """Images that have detections but no labels."""
    notes: tuple[str, ...]
    """What was left out, and why."""

    def outcomes(self, threshold: float = 0.5) -> NDArray[np.int8]:
        """Each detection's `Outcome` (N,).

        A detection claims its nearest object if their IoU is above `threshold`. The best-scoring claim is true and
        later ones are false, even where a second object is free; claims on a difficult object are ignored. Off the
        labelled ground, whatever claims nothing is ignored.
        """
        outcomes = np.where(self.outside, np.int8(Outcome.IGNORED), np.int8(Outcome.FALSE))
        claims = self.ranking[(self.iou > threshold)[self.ranking]]
        objects, turn = self.nearest[claims], np.arange(len(claims))
        first = np.full(len(self.truth), len(claims))
        np.minimum.at(first, objects, turn)
        outcomes[claims] = np.where(self.truth.difficult[objects], Outcome.IGNORED, first[objects] == turn)
        return outcomes

    @property
    def objects(self) -> Indices:
        """How many objects of each class there are to find."""
        return np.bincount(self.truth.labels[~self.truth.difficult], minlength=len(self.data.classes))


def match(data: Dataset, found: Mapping[str, Boxes], classes: Sequence[str], *, voc07: bool = False) -> Matching:
    """Pair detections, given by image name and with labels that index `classes`, with the objects of `data`.

    Images and classes are matched by name. If the data has no orientation, the detections' upright bounds are
    compared, and `voc07` then counts a box's last row and column as inside it, as the VOC and DOTA kits do.
    """
    labels = {class_key(name): label for label, name in enumerate(data.classes)}
    relabel = np.array([labels.get(class_key(name), -1) for name in classes], np.int64)
    by_name = {_image_key(name): boxes for name, boxes in found.items()}
    none = Boxes.empty()
    detections, found_images = _gather([by_name.pop(_image_key(image.name), none) for image in data.images])
    detections = replace(detections, labels=relabel[detections.labels])
    if (relabel < 0).any():
        detections, found_images = detections[detections.labels >= 0], found_images[detections.labels >= 0]

    truth, truth_images = _gather([image.boxes for image in data.images])
    truth = replace(truth, difficult=truth.difficult | _outside(data, truth, truth_images))
    if not data.oriented:
        truth, detections = truth.upright(), detections.upright()
        if voc07:
            truth, detections = _inclusive(truth), _inclusive(detections)
    nearest, iou = _nearest(detections, found_images, truth, truth_images)
    ranking = by_falling(detections.scores)

    notes = []
    if foreign := [name for name, label in zip(classes, relabel, strict=True) if label < 0]:
        notes.append(f"The detector's other classes have no labels here, and are not scored: {some(foreign)}.")
    if strays := [name for name, boxes in by_name.items() if len(boxes)]:
        count = sum(len(by_name[name]) for name in strays)
        notes.append(f"Left out {count:,} detections in {len(strays):,} images that the labels lack: {some(strays)}.")
    return Matching(
        data=data,
        known=np.isin(np.arange(len(data.classes)), relabel),
        truth=truth,
        truth_images=truth_images,
        found=detections,
        found_images=found_images,
        outside=_outside(data, detections, found_images),
        ranking=ranking[detections.labels[ranking].argsort(kind="stable")],
        nearest=nearest,
        iou=iou,
        strays=tuple(strays),
        notes=tuple(notes),
    )


def _image_key(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _gather(parts: Sequence[Boxes]) -> tuple[Boxes, Indices]:
    """All images' boxes, and the image of each."""
    return Boxes.concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def rows_of(images: Indices, image: int) -> slice:
    """One image's entries, in boxes that run image by image."""
    return slice(*images.searchsorted((image, image + 1)))


def _outside(data: Dataset, boxes: Boxes, images: Indices) -> Flags:
    """Which boxes are centred off the labelled ground."""
    outside = np.zeros(len(boxes), bool)
    for index, image in enumerate(data.images):
        if image.area is not None:
            import shapely

            rows = rows_of(images, index)
            outside[rows] = ~shapely.intersects_xy(image.area, boxes.xywha[rows, :2])
    return outside


def _inclusive(boxes: Boxes) -> Boxes:
    return replace(boxes, xywha=np.add(boxes.xywha, [0.5, 0.5, 1, 1, 0]))


def _nearest(found: Boxes, found_images: Indices, truth: Boxes, truth_images: Indices) -> tuple[Indices, Floats]:
    """Each detection's most overlapped object of its image and class (the first of equals, or -1), and their IoU."""
    nearest, best = np.full(len(found), len(truth)), np.zeros(len(found))
    outlines, bounds, truth_outlines, truth_bounds = found.outlines, found.bounds, truth.outlines, truth.bounds
    # Each image gets a lane of its own, so that one search serves many images.
    low, high = truth_bounds.min(initial=0), truth_bounds.max(initial=0)
    lane = (high - low + 1) * np.array([1, 0, 1, 0])
    bounds = bounds.clip(low, high) + found_images[:, None] * lane
    truth_bounds = truth_bounds + truth_images[:, None] * lane
    for start in range(0, len(found), AT_ONCE):
        images = found_images[start : start + AT_ONCE]
        first, end = truth_images.searchsorted((images[0], images[-1] + 1))
        i, j = bounds_pairs(bounds[start : start + AT_ONCE], truth_bounds[first:end])
        i, j = i + start, j + first
        alike = (found.labels[i] == truth.labels[j]) & (found_images[i] == truth_images[j])
        i, j = i[alike], j[alike]
        iou = polygon_iou(outlines.take(i, axis=0), truth_outlines.take(j, axis=0))
        np.maximum.at(best, i, iou)
        np.minimum.at(nearest, i, np.where(iou == best[i], j, len(truth)))
    return np.where(best > 0, nearest, -1), best
