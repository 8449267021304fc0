"""Close-ups of the worst mistakes: windows of the images, with the outlines to lay over them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lookdown.errors import LookdownError
from lookdown.evaluation import Matching
from lookdown.geometry import Floats, Indices, polygon_iou
from lookdown.geometry.arrays import ranks_within
from lookdown.imagery import open_raster
from lookdown.report.html import data_uri
from lookdown.report.mistakes import BACKGROUND, Cause, Mistakes
from lookdown.report.picture import as_rgb

SIDE, MOST_ZOOM, OBJECT_SHARE = 256, 4, 0.55
MOST_SHOWN, OF_A_CLASS, OF_AN_IMAGE, MOST_NEIGHBOURS = 30, 6, 2, 150


@dataclass(frozen=True)
class CloseUp:
    """One mistake. Outlines are (4, 2), in the pixels of its picture, which is `SIDE` square."""

    name: str
    cause: str
    image: str
    centre: tuple[int, int]
    """In the image's pixels."""
    picture: str | None
    """A data URI; None if the image cannot be had."""
    labelled: tuple[str, Floats] | None
    detected: tuple[str, Floats, float] | None
    """Class, outline and score."""
    iou: float | None
    neighbours: Floats
    """(K, 4, 2) the other labels in view."""


def close_ups(matching: Matching, mistakes: Mistakes, bands: Sequence[int] | None) -> list[CloseUp]:
    """The worst mistakes in the detector's own classes, in order. No class or image crowds out the others."""
    rows = np.flatnonzero(matching.known[mistakes.labels])
    rows = _in_turns(rows, mistakes.images * len(matching.known) + mistakes.labels, OF_AN_IMAGE)
    rows = _in_turns(rows, mistakes.labels, OF_A_CLASS)
    return [_close_up(matching, mistakes, row, bands) for row in sorted(rows[:MOST_SHOWN].tolist())]


def _in_turns(rows: Indices, groups: Indices, at_once: int) -> Indices:
    """The rows in their order, except that each group gives only `at_once` before the others have had their turn."""
    turns = ranks_within(groups[rows], np.arange(len(rows))) // at_once
    return rows[np.argsort(turns, kind="stable")]


def _close_up(matching: Matching, mistakes: Mistakes, row: int, bands: Sequence[int] | None) -> CloseUp:
    classes, index = matching.data.classes, mistakes.images[row]
    truth, found = (
        boxes[[] if rows[row] == BACKGROUND else rows[row]]
        for boxes, rows in ((matching.truth, mistakes.objects), (matching.found, mistakes.detections))
    )
    points = np.concatenate([truth.outlines, found.outlines]).reshape(-1, 2)
    centre, extent = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max()
    scale = min(MOST_ZOOM, OBJECT_SHARE * SIDE / max(float(extent), 1))
    x, y = (round(value) for value in (centre * scale - SIDE / 2).tolist())

    image, picture = matching.data.images[index], None
    if image.path:
        with suppress(LookdownError), open_raster(image.path, bands=bands) as raster:  # the page counts these
            picture = data_uri(as_rgb(raster.read(x, y, SIDE, SIDE, scale).pixels))

    others = np.flatnonzero(matching.truth_images == index)
    neighbours = matching.truth[others[others != mistakes.objects[row]]].outlines * scale - (x, y)
    in_view = ((neighbours.max(axis=1) > 0) & (neighbours.min(axis=1) < SIDE)).all(axis=1)
    labelled, detected = (boxes.outlines * scale - (x, y) for boxes in (truth, found))
    return CloseUp(
        name=classes[mistakes.labels[row]],
        cause=str(Cause(mistakes.causes[row])),
        image=image.name,
        centre=(round(centre[0]), round(centre[1])),
        picture=picture,
        labelled=(classes[truth.labels[0]], labelled[0]) if len(truth) else None,
        detected=(classes[found.labels[0]], detected[0], found.scores[0]) if len(found) else None,
        iou=polygon_iou(labelled, detected)[0] if len(truth) and len(found) else None,
        neighbours=neighbours[in_view][:MOST_NEIGHBOURS],
    )
