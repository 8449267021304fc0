"""What a writer is given for one image."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes


@dataclass(frozen=True)
class Page:
    name: str
    image: str | None
    """The image's path or URL, if it has one."""
    size: tuple[int, int] | None
    """Its width and height, if known."""
    boxes: Boxes
    resolution: float | None = None

    @property
    def known_size(self) -> tuple[int, int]:
        if self.size is None:
            raise LookdownError(f"This format needs the size of the image {self.name}. Name its folder with --images.")
        return self.size


@dataclass(frozen=True)
class Style:
    """What all pages of an output share."""

    classes: Sequence[str]
    oriented: bool = True
    scores: bool = False
    """Whether scores are written, in the formats that have them."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One object, in plain numbers rounded to a thousandth of a pixel."""

    label: int
    name: str
    corners: list[float]
    bounds: list[float]
    rectangle: list[float] | None
    """cx, cy, w, h, radians; None where the corners are those of no rectangle."""
    difficult: bool
    score: float


def entries(page: Page, style: Style) -> Iterator[Entry]:
    boxes = page.boxes
    outlines = boxes.outlines
    apart = np.linalg.norm(outlines[:, :, None] - boxes.corners[:, None], axis=-1)  # (N, drawn, fitted)
    exact = np.maximum(apart.min(axis=1), apart.min(axis=2)).max(axis=1) < 0.02
    columns = boxes.labels, outlines.reshape(-1, 8).round(3), boxes.bounds.round(3), boxes.xywha.round(7), exact
    for label, corners, bounds, xywha, fits, difficult, score in zip(
        *(column.tolist() for column in (*columns, boxes.difficult, boxes.scores.round(4))), strict=True
    ):
        yield Entry(label, style.classes[label], corners, bounds, xywha if fits else None, difficult, score)
