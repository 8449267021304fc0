"""Whatever GDAL opens, read window by window."""

import os
import re
import threading
import warnings
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from lookdown.errors import LookdownError
from lookdown.imagery.bands import RGB, known_band, name_bands
from lookdown.imagery.georeference import Georeference
from lookdown.imagery.source import Mask, Source, Span, Values, both, finite, is_alpha, pick
from lookdown.messages import some

MOST_BLOCK_BYTES = 2**30
"""The largest tile or strip, which can only be decoded whole."""
MOST_SIDE = 2**22
MOST_BANDS = 1024
MOST_STREAM_PIXELS = 2**32
"""For formats that can only be decoded from their start."""
CACHE_BYTES = 32 * 2**20, 512 * 2**20
"""The least and the most for GDAL's cache, whose own default is a twentieth of the machine's memory."""
WHITE_VOID = 63
"""Where nodata is white, only patches this many pixels square are void: smaller ones are sunlit roofs and boats."""

_OPTIONS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",  # or a truncated JPEG ends in gray
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # which doesn't notice a truncated PNG
    "GDAL_HTTP_MAX_RETRY": "2",
    "GDAL_HTTP_RETRY_DELAY": "1",
    "GDAL_HTTP_CONNECTTIMEOUT": "30",
    "GDAL_HTTP_LOW_SPEED_TIME": "60",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
}
_STREAMS = ["JPEG", "PNG", "GIF", "BIGGIF", "WEBP"]
_SELF_CONTAINED = [*_STREAMS, "GTiff", "BMP", "JP2OpenJPEG", "NITF"]
_cache_bytes = 0
_true_alpha: dict[Hashable, bool] = {}

warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)  # catch_warnings isn't safe among threads


class GdalSource(Source):
    """A file, URL or GDAL dataset name."""

    def __init__(self, name: str, key: Hashable, *, plain: bool) -> None:
        """A `plain` file is named like an image that holds its own pixels, and may not point to other files or URLs."""
        self._drivers = _SELF_CONTAINED if plain else None
        # Looking for sidecars costs a request each.
        alone = re.match(r"\w\w+://[^?]*\.tiff?($|\?)", name, re.IGNORECASE)
        options = _OPTIONS | ({"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR"} if alone else {})
        self._options = {option: value for option, value in options.items() if option not in os.environ}
        self.label, self.key = name, key
        self._idle: dict[tuple[int, int], dict[int, Any]] = defaultdict(dict)
        with self._dataset(0) as data:
            self._check(data)
            self.width, self.height = data.width, data.height
            stored = np.result_type(*(kind.replace("complex_int16", "complex64") for kind in data.dtypes))
            self._mixed = len(set(data.dtypes)) > 1
            self.dtype = np.dtype(np.float32) if stored.kind == "c" else stored
            self._nodata = data.nodatavals
            self._masked = data.mask_flag_enums[0] == [MaskFlags.per_dataset]
            self._palette = _palette(data) if data.colorinterp[0] == ColorInterp.palette else None
            self._overviews = len(data.overviews(1))
            tags = [
                known_band(text) or known_band(colour.name)
                for text, colour in zip(data.descriptions, data.colorinterp, strict=True)
            ]
            # Each handle has its own cached blocks, so threads that share strips take turns on one.
            self._turn = threading.Lock() if data.block_shapes[0][1] >= data.width else nullcontext()
        self._alpha: int | None = None
        if "alpha" in tags:
            band = tags.index("alpha")
            if key not in _true_alpha:
                _true_alpha[key] = is_alpha(self.sample([band]))
            if _true_alpha[key] and len(tags) > 1:
                self._alpha = band
            else:
                tags[band] = ""
        self.band_names = name_bands(tags)
        if self._palette is not None:
            self.band_names, self.dtype = RGB, np.dtype(np.uint8)

    def _check(self, data: Any) -> None:
        if not data.count:
            raise LookdownError(f"{self.label} is a container. Give one of its rasters: {some(data.subdatasets)}.")
        rows, columns = data.block_shapes[0]
        if max(data.shape) > MOST_SIDE or data.count > MOST_BANDS:
            raise LookdownError(
                f"{self.label} is {data.width}×{data.height} pixels in {data.count} bands; the limits are {MOST_SIDE} "
                f"pixels a side and {MOST_BANDS} bands. Cut it up with gdal_translate."
            )
        if data.driver in _STREAMS and data.width * data.height > MOST_STREAM_PIXELS:
            raise LookdownError(
                f"{self.label} is {data.width}×{data.height} pixels, over the limit of 4 gigapixels for {data.driver}. "
                "Tile it with gdal_translate -of COG."
            )
        if rows * columns * _pixel_bytes(data) > MOST_BLOCK_BYTES:
            raise LookdownError(
                f"{self.label} is stored in pieces of {columns}×{rows} pixels, over the limit of 1 GiB once decoded. "
                "Tile it with gdal_translate -of COG."
            )

    @contextmanager
    def _dataset(self, level: int) -> Iterator[Any]:
        """Borrow a handle: none may be used by two threads at once, or on both sides of a fork.

        A thread gets its last one again if that is free, and with it the blocks that it has decoded.
        """
        idle, thread = self._idle[os.getpid(), level], threading.get_ident()
        try:
            with rasterio.Env(**self._options):
                try:
                    data = idle.pop(thread, None) or idle.popitem()[1]
                except KeyError:
                    overview = {"overview_level": level - 1} if level else {}
                    opener = DatasetReader if self._drivers else rasterio.open  # which also sets up cloud access
                    data = opener(self.label, driver=self._drivers, **overview)
                try:
                    yield data
                finally:
                    idle[thread] = data
        except (RasterioError, CPLE_BaseError, CRSError, UnicodeError, OSError) as error:
            cause = str(error.__cause__ or error).rstrip(".")
            raise LookdownError(f"Cannot read {self.label}: {cause}. Check that it is a complete image.") from error

    def level_sizes(self) -> Iterator[tuple[float, float]]:
        for level in range(self._overviews + 1):
            with self._dataset(level) as data:
                size = self.width / data.width, self.height / data.height
            yield size

    def expect(self, rows: int, level: int) -> None:
        with self._turn, self._dataset(level) as data:
            if data.block_shapes[0][1] >= data.width:
                _size_cache(data, (0, data.width), (0, rows))

    def georeference(self) -> Georeference | None:
        with self._dataset(0) as data:
            beside = Path(self.label).with_suffix(".prj")  # ArcGIS's companion to a world file, which GDAL ignores
            if not data.crs and self._drivers and beside.is_file():
                return Georeference.of(data, CRS.from_wkt(beside.read_text("utf-8-sig")))
            return Georeference.of(data, data.crs)

    def read(self, bands: Sequence[int], columns: Span, rows: Span, level: int = 0) -> tuple[Values, Mask | None]:
        with self._turn, self._dataset(level) as data:
            _size_cache(data, columns, rows)
            stored = bands if self._palette is None else [0]
            planes = self._planes(data, stored, columns, rows)
            valid = self._not_nodata(data, planes, stored, columns, rows)
            if self._alpha is not None and self._alpha not in bands:
                valid = both(valid, self._planes(data, [self._alpha], columns, rows)[0] > 0)
            if self._masked:
                valid = both(valid, data.read_masks(1, window=(rows, columns)) > 0)
        if self._palette is not None:
            colours = self._palette.take(planes[0], axis=0, mode="clip")
            return pick(colours, bands), both(valid, colours[..., 3] > 0)
        return _interleaved(planes), both(valid, finite(planes.transpose(1, 2, 0)))

    def _planes(self, data: Any, bands: Sequence[int], columns: Span, rows: Span) -> Values:
        """(C, H, W), which GDAL fills several times as fast as (H, W, C)."""
        numbers, window = [band + 1 for band in bands], (rows, columns)
        planes = (
            np.stack([data.read(n, window=window) for n in numbers])
            if self._mixed
            else data.read(numbers, window=window)
        )
        return np.asarray(np.abs(planes) if planes.dtype.kind == "c" else planes)

    def _not_nodata(self, data: Any, planes: Values, bands: Sequence[int], columns: Span, rows: Span) -> Mask | None:
        nodata = [self._nodata[band] for band in bands]
        if None in nodata or not (void := _holds(planes, nodata)).any():
            return None
        if planes.dtype != np.uint8 or set(nodata) != {255} or self._palette is not None:
            return ~void
        side = max(3, WHITE_VOID * data.width // self.width) | 1
        left, top = max(columns[0] - side, 0), max(rows[0] - side, 0)
        around = (left, min(columns[1] + side, data.width)), (top, min(rows[1] + side, data.height))
        white = _holds(self._planes(data, bands, *around), nodata).view(np.uint8)
        wide = cv2.morphologyEx(white, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
        return np.asarray(wide[rows[0] - top : rows[1] - top, columns[0] - left : columns[1] - left] == 0)

    def close(self) -> None:
        for idle in self._idle.values():
            while idle:
                idle.popitem()[1].close()


def _interleaved(planes: Values) -> Values:
    if 1 < len(planes) <= 4 and planes.dtype in (np.uint8, np.uint16, np.int16, np.float32):
        return np.asarray(cv2.merge(list(planes)))
    return np.ascontiguousarray(planes.transpose(1, 2, 0))


def _holds(planes: Values, nodata: Sequence[float]) -> Mask:
    """Where every band holds its nodata value. One band alone is just dark or saturated."""
    void: Mask = np.ones(planes.shape[1:], bool)
    for plane, value in zip(planes, nodata, strict=True):
        with np.errstate(over="ignore"):
            void &= plane == (int(value) if planes.dtype.kind in "ui" and value.is_integer() else value)
        if not void.any():
            break
    return void


def _palette(data: Any) -> Values:
    colours = data.colormap(1)
    return np.array([colours[index] for index in range(len(colours))], np.uint8)


def _pixel_bytes(data: Any) -> int:
    return sum(np.dtype(kind.replace("complex_int16", "float32")).itemsize for kind in data.dtypes)


def _size_cache(data: Any, columns: Span, rows: Span) -> None:
    """Make room for the blocks under one read, so that its neighbour doesn't decode the same strips again."""
    global _cache_bytes
    block_rows, block_columns = data.block_shapes[0]
    touched = (rows[1] - rows[0] + 2 * block_rows) * min(columns[1] - columns[0] + 2 * block_columns, data.width)
    wanted = int(np.clip(1.25 * touched * _pixel_bytes(data), *CACHE_BYTES))
    if wanted > _cache_bytes and "GDAL_CACHEMAX" not in os.environ:
        _cache_bytes = wanted
        rasterio.env.set_gdal_config("GDAL_CACHEMAX", wanted)
