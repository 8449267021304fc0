"""Labelled images as crops read them: near model scale, from memory while it lasts, else window by window."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.formats.dataset import LabelledImage
from lookdown.geometry import Boxes, corners
from lookdown.imagery import Patch, Raster, open_for
from lookdown.model.points.saliency import PEAKS, saliency_peaks

HEADROOM = 1.3
"""Images are kept this much sharper than model scale, so that enlarging and turning them does not blur them."""


class Turn(NamedTuple):
    """A photo's place on the ring of those that take turns in memory, and the share of the ring that is there."""

    place: float
    share: float


@dataclass
class Source:
    """One image. Coordinates are those of the image read at `level`."""

    path: str
    band_names: tuple[str, ...]
    bands: Sequence[int] | None
    level: float
    """Stored pixels per image pixel."""
    zoom: float
    """Model pixels per stored pixel."""
    size: tuple[int, int]
    boxes: Boxes
    area: shapely.Geometry | None
    cached: bool = False
    turn: Turn | None = None
    _whole: list[Patch] = field(default_factory=list)
    _peaks: dict[bytes, NDArray[np.float32]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        image: LabelledImage,
        size: tuple[int, int],
        scale: float,
        names: tuple[str, ...],
        bands: Sequence[int] | None,
    ) -> "Source":
        assert image.path is not None
        level = min(1.0, scale * HEADROOM)
        stored = max(round(size[0] * level), 1), max(round(size[1] * level), 1)
        return cls(image.path, names, bands, level, scale / level, stored, Boxes.empty(), None).showing(image)

    def showing(self, image: LabelledImage) -> "Source":
        """The same pixels, and their cache, with the objects and the labelled ground of `image`."""
        boxes = image.boxes.transformed(np.eye(2, 3) * self.level)
        area = None if image.area is None else shapely.transform(image.area, lambda points: points * self.level)
        return replace(self, boxes=boxes, area=area)

    @property
    def ground(self) -> float:
        """The labelled area in model pixels."""
        return float((self.size[0] * self.size[1] if self.area is None else self.area.area) * self.zoom**2)

    def anywhere(self, random: np.random.Generator) -> NDArray[np.float64]:
        """A random point of the labelled ground."""
        if self.area is None or self.area.is_empty:
            return random.uniform(0.05, 0.95, 2) * self.size
        part = shapely.get_geometry(self.area, random.integers(shapely.get_num_geometries(self.area)))
        points = random.uniform(part.bounds[:2], part.bounds[2:], (16, 2))
        return np.asarray(points[shapely.contains_xy(part, points).argmax()])

    def _open(self) -> Raster:
        return open_for(self.path, self.band_names, self.bands)

    @property
    def nbytes(self) -> int:
        return self.size[0] * self.size[1] * len(self.band_names)

    def whole(self) -> Patch:
        if not self._whole:
            with self._open() as raster:
                self._whole.append(raster.read(0, 0, *self.size, self.level))
        return self._whole[0]

    def forget(self) -> None:
        self._whole.clear()

    def around(self, points: NDArray[np.float64]) -> tuple[Patch, NDArray[np.float64]]:
        """Pixels that cover the (N, 2) points as far as the image does, and the position of their top-left corner."""
        low = np.clip(np.floor(points.min(0)) - 2, 0, np.subtract(self.size, 1))
        (x0, y0), (x1, y1) = map(int, low), map(int, np.clip(np.ceil(points.max(0)) + 2, low + 1, self.size))
        if self.cached:
            whole, part = self.whole(), np.s_[y0:y1, x0:x1]
            return Patch(whole.pixels[part], None if whole.valid is None else whole.valid[part]), low
        with self._open() as raster:
            return raster.read(x0, y0, x1 - x0, y1 - y0, self.level), low

    def peaks(self, objects: NDArray[np.int64], patch: Patch, origin: NDArray[np.float64]) -> NDArray[np.float64]:
        """(N, 9, 2) saliency peaks of some objects, which lie in the patch."""
        boxes = self.boxes.xywha[objects]
        found = self._peaks if self.cached else {}  # a window may cut the object, so its peaks are not kept
        for box in boxes:
            if box.tobytes() not in found:
                if self.cached:
                    patch, origin = self.around(corners(box[None])[0])
                found[box.tobytes()] = saliency_peaks(patch.pixels, box - (*origin, 0, 0, 0))
        shares = np.array([found[box.tobytes()] for box in boxes]).reshape(-1, PEAKS, 2) * boxes[:, None, 2:4]
        turned = (shares[..., 0] + 1j * shares[..., 1]) * np.exp(1j * boxes[:, 4:])
        return np.asarray(np.stack([turned.real, turned.imag], 2) + boxes[:, None, :2])
