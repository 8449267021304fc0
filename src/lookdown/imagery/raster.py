"""An open image, which gives 8-bit windows at any scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookdown.imagery.bands import RGB
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.radiometry import Stretch, scene_stretch
from lookdown.imagery.source import Mask, Source, Span, both

PIECE_PIXELS = 2**21
"""The most stored pixels held at once. Larger buffers leave holes in the heap of each thread that reads."""


@dataclass(frozen=True)
class Patch:
    """A window of an image."""

    pixels: NDArray[np.uint8]
    """(H, W, C), contiguous, 0 where invalid. It may be a view of the image: copy it before drawing on it."""
    valid: Mask | None = None
    """(H, W), False on nodata and outside the image; None if all is valid."""


class Raster:
    """An image as the network sees it. A context manager; `read` is safe from several threads."""

    def __init__(self, name: str, source: Source, bands: Sequence[int], count: int | None = None) -> None:
        """Present the 0-based `bands`. A `count` of 3 repeats a single band; one of 1 turns RGB to gray."""
        self.name = name
        """The file's stem."""
        self.width, self.height, self.dtype = source.width, source.height, source.dtype
        self.band_names = tuple(source.band_names[band] for band in bands)
        if count not in (None, len(bands)):
            self.band_names = RGB if count == 3 else ("gray",)
        self._source, self._bands = source, bands

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the file and of decoded pixels. A later read opens it again."""
        self._source.close()

    @cached_property
    def georeference(self) -> Georeference | None:
        return self._source.georeference()

    @cached_property
    def resolution(self) -> float | None:
        """Metres per pixel on the ground at the image's centre, if it is known."""
        return self.georeference.resolution_at(self.width / 2, self.height / 2) if self.georeference else None

    @cached_property
    def stretch(self) -> Stretch | None:
        """How stored values become 8-bit; None if they already are."""
        return None if self.dtype == np.uint8 else scene_stretch(self._source, self._bands)

    def scaled_size(self, scale: float) -> tuple[int, int]:
        """Width and height in scaled pixels: those whose centres lie in the image."""
        return max(1, math.floor(self.width * scale + 0.5)), max(1, math.floor(self.height * scale + 0.5))

    def read(self, x: int, y: int, width: int, height: int, scale: float = 1.0) -> Patch:
        """A window in scaled pixels (image pixels times `scale`), which may reach outside the image.

        A scaled pixel has the same value whatever the window. Shrinking averages, from an overview if there is one.
        """
        full_width, full_height = self.scaled_size(scale)
        left, right, top, bottom = max(x, 0), min(x + width, full_width), max(y, 0), min(y + height, full_height)
        level, (across, down) = self._level(scale)
        rows_at_once = max(1, int(PIECE_PIXELS / max(across * down, 1)) // max(right - left, 1))
        if (right - left, bottom - top) == (width, height) and 0 < height <= rows_at_once and width > 0:
            pixels, valid = self._scaled((left, right), (top, bottom), scale)
            return Patch(np.ascontiguousarray(pixels), both(valid, None))
        self._source.expect(math.ceil(max(bottom - top, 0) * down), level)
        pixels, inside = np.zeros((height, width, len(self.band_names)), np.uint8), np.zeros((height, width), bool)
        for start in range(top, bottom if right > left else top, rows_at_once):
            end = min(start + rows_at_once, bottom)
            piece = slice(start - y, end - y), slice(left - x, right - x)
            pixels[piece], valid = self._scaled((left, right), (start, end), scale)
            inside[piece] = True if valid is None else valid
        return Patch(pixels, both(inside, None))

    def _level(self, scale: float) -> tuple[int, tuple[float, float]]:
        """The coarsest stored level that is fine enough, and its pixels per scaled pixel, across and down."""
        sizes = self._source.level_sizes() if scale < 0.51 else [(1, 1)]
        level, (wide, high) = list(enumerate(takewhile(lambda size: max(size) <= max(1.01 / scale, 1), sizes)))[-1]
        return level, (1 / (scale * wide), 1 / (scale * high))

    def _scaled(self, columns: Span, rows: Span, scale: float) -> tuple[NDArray[np.uint8], Mask | None]:
        if scale == 1:
            pixels, valid = self._eight_bit(columns, rows, 0)
        else:
            from lookdown.imagery.resample import resample, taps

            level, (wide, high) = self._level(scale)
            across = taps(columns, wide, round(self.width * wide * scale))
            down = taps(rows, high, round(self.height * high * scale))
            pixels, valid = resample(*self._eight_bit(across.span, down.span, level), across, down)
        if pixels.shape[2] != len(self.band_names):
            import cv2

            converted = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.shape[2] == 1 else cv2.COLOR_RGB2GRAY)
            pixels = np.atleast_3d(np.asarray(converted, np.uint8))
        return pixels, valid

    def _eight_bit(self, columns: Span, rows: Span, level: int) -> tuple[NDArray[np.uint8], Mask | None]:
        values, valid = self._source.read(self._bands, columns, rows, level)
        pixels = self.stretch(values) if self.stretch else values
        if valid is not None:
            pixels = pixels * np.repeat(valid, pixels.shape[2], axis=1).reshape(pixels.shape)
        return pixels, valid
