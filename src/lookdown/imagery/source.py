"""Stored pixels, before any stretch or resampling, and a fixed sample of them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.imagery.bands import name_bands
from lookdown.imagery.georeference import Georeference

Values = NDArray[Any]
Mask = NDArray[np.bool_]
Span = tuple[int, int]
"""A range of columns or rows, the end excluded."""

SAMPLE_CELL = 128
SAMPLE_ENOUGH = 20_000


class Source(ABC):
    """An image as it is stored. Reading is safe from several threads."""

    label: str
    """What messages call it."""
    width: int
    height: int
    dtype: np.dtype[Any]
    band_names: tuple[str, ...]
    """In stored order, "alpha" included."""
    key: Hashable | None = None
    """Equal for two openings of an unchanged file, so that statistics are taken once."""

    @abstractmethod
    def read(self, bands: Sequence[int], columns: Span, rows: Span, level: int = 0) -> tuple[Values, Mask | None]:
        """Values (H, W, C) of the 0-based bands, not to be written to, and where they are valid (None: everywhere)."""

    def expect(self, rows: int, level: int) -> None:  # noqa: B027
        """Say that the next reads are the pieces of one window with this many rows."""

    def level_sizes(self) -> Iterator[tuple[float, float]]:
        """Image pixels per pixel of each stored level, across and down; the finest first."""
        yield 1, 1

    def georeference(self) -> Georeference | None:
        return None

    def close(self) -> None:  # noqa: B027
        """Let go of files and decoded pixels."""

    def sample(self, bands: Sequence[int]) -> Values:
        """Valid pixels (N, C) from cells all over the image: the same ones however it is tiled or compressed."""
        # Where cells find too little, all of the image is searched, in pieces large enough to read quickly.
        for cells, side in (8, SAMPLE_CELL), (32, SAMPLE_CELL), (max(self.width, self.height), 8 * SAMPLE_CELL):
            found = [np.empty((0, len(bands)), self.dtype)]
            lefts, tops = _cell_starts(self.width, cells, side), _cell_starts(self.height, cells, side)
            for top, left in product(tops, lefts):
                values, valid = self.read(
                    bands, (left, min(left + side, self.width)), (top, min(top + side, self.height))
                )
                if (valid is None or valid.any()) and values.any():
                    values = values[::2, ::2].reshape(-1, len(bands))
                    keep = values.any(axis=1)  # a black collar is often not declared as nodata
                    found.append(values[keep if valid is None else keep & valid[::2, ::2].ravel()])
            everything = min(len(lefts) * side - self.width, len(tops) * side - self.height) >= 0
            if everything or sum(map(len, found)) >= SAMPLE_ENOUGH:
                break
        return np.concatenate(found)


def _cell_starts(size: int, most: int, side: int) -> list[int]:
    count = -(-size // side)
    taken = min(count, most)
    return [int((index + 0.5) * count / taken) * side for index in range(taken)]


def pick(values: Values, bands: Sequence[int]) -> Values:
    """Those bands of (H, W, C) values, without a copy if they are all of them in order."""
    return values if list(bands) == list(range(values.shape[2])) else values.take(list(bands), axis=2)


def both(first: Mask | None, second: Mask | None) -> Mask | None:
    """Valid under both masks; None if that is everywhere."""
    valid = second if first is None else first if second is None else first & second
    return None if valid is None or valid.all() else valid


def finite(values: Values) -> Mask | None:
    """Where no band is NaN or infinite; None if that is everywhere."""
    if values.dtype.kind != "f" or (good := np.isfinite(values)).all():
        return None
    return np.asarray(good.all(axis=2))


class ArraySource(Source):
    """An (H, W) or (H, W, C) array. NaN and the mask of a masked array mark nodata."""

    def __init__(self, array: Values) -> None:
        self.label = "The array"
        shape = array.shape if array.ndim != 2 else (*array.shape, 1)
        bands_first = len(shape) == 3 and shape[2] > 16 and shape[0] < min(shape[1:])
        if len(shape) != 3 or bands_first or not array.size or array.dtype.kind not in "uif":
            raise LookdownError(
                f"An image must be numbers of shape (height, width) or (height, width, bands), not {array.dtype} of "
                f"shape {array.shape}. If the bands come first, pass array.transpose(1, 2, 0)."
            )
        self._values = np.asarray(array).reshape(shape)
        self._valid: Mask | None = None
        if np.ma.is_masked(array):
            self._valid = ~np.asarray(np.ma.getmaskarray(array).reshape(shape).all(axis=2))
        self.height, self.width, count = shape
        self.dtype = array.dtype
        fourth_is_mask = count == 4 and is_alpha(self._values[::4, ::4, 3])
        self.band_names = name_bands(["", "", "", "alpha"] if fourth_is_mask else [""] * count)

    def read(self, bands: Sequence[int], columns: Span, rows: Span, level: int = 0) -> tuple[Values, Mask | None]:
        window = slice(*rows), slice(*columns)
        values, valid = read_array(self._values[window], self.band_names, bands)
        return values, valid if self._valid is None else both(valid, self._valid[window])


def read_array(stored: Values, names: Sequence[str], bands: Sequence[int]) -> tuple[Values, Mask | None]:
    """Split pixels held in memory into the wanted bands and their validity."""
    values = pick(stored, bands)
    masked = names[-1] == "alpha" and len(names) - 1 not in bands
    return values, both(finite(values), stored[..., -1] > 0 if masked else None)


def is_alpha(values: Values) -> bool:
    """Whether a band is mostly clear or opaque. Infrared is often tagged as alpha, GDAL's default for a fourth band."""
    seen = values[values > 0]
    return not seen.size or bool((seen == seen.max()).mean() >= 0.5)
