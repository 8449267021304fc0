"""Ordinary photos, without GDAL: Pillow reads the header, and OpenCV, which is faster, the pixels."""

import struct
import threading
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from lookdown.errors import LookdownError
from lookdown.imagery.bands import RGB
from lookdown.imagery.source import Mask, Source, Span, Values, read_array

MOST_PIXELS = 256_000_000
"""Larger photos go to GDAL, which reads them row by row."""

_DAMAGE = OSError, SyntaxError, ValueError, EOFError, struct.error
_STEPS = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}
"""By EXIF orientation, the direction of rows and of columns; from 5 on, after swapping them."""


def open_photo(path: Path) -> "Photo | None":
    """Read the header of an 8-bit JPEG, PNG, BMP or WebP; None for any other file."""
    try:
        with path.open("rb") as file:
            image = _header(file)
            deep = image is not None and any(";16" in str(tile.args) for tile in image.tile)
            return None if image is None or deep or image.width * image.height > MOST_PIXELS else Photo(path, image)
    except _DAMAGE as error:
        raise _unreadable(path, error) from error


def _header(file: BinaryIO) -> ImageFile.ImageFile | None:
    # Not Image.open, whose size limit is a global setting that belongs to the calling program.
    start = file.read(4)
    file.seek(0)
    for magic, kind in (b"\xff\xd8\xff", "Jpeg"), (b"\x89PNG", "Png"), (b"BM", "Bmp"), (b"RIFF", "WebP"):
        if start.startswith(magic):
            image: ImageFile.ImageFile = getattr(import_module(f"PIL.{kind}ImagePlugin"), f"{kind}ImageFile")(file)
            return image
    return None


def _unreadable(path: Path, error: Exception) -> LookdownError:
    return LookdownError(f"Cannot read {path}: {error}. If the file is damaged or incomplete, copy it again.")


class Photo(Source):
    """A photo turned upright by its EXIF orientation. It is decoded at the first read."""

    def __init__(self, path: Path, header: ImageFile.ImageFile) -> None:
        self.label, self._path, self.dtype = str(path), path, np.dtype(np.uint8)
        # The base method, as the PNG one decodes the whole image to look for EXIF data behind it.
        self.orientation = Image.Image.getexif(header).get(ExifTags.Base.Orientation, 1)
        self._swapped = self.orientation in (5, 6, 7, 8)
        self.width, self.height = header.size[:: -1 if self._swapped else 1]
        self.band_names = ("gray",) if header.mode in ("1", "L", "LA") else RGB
        if header.mode in ("LA", "RGBA") or (header.has_transparency_data and self.band_names == RGB):
            self.band_names += ("alpha",)
        # A JPEG decodes faster at a half, a quarter or an eighth of its size.
        self._factors = (1, 2, 4, 8) if header.format == "JPEG" else (1,)
        self._decoded: dict[int, Values] = {}
        self._lock = threading.Lock()

    def level_sizes(self) -> Iterator[tuple[float, float]]:
        return ((factor, factor) for factor in self._factors if self.width % factor == self.height % factor == 0)

    def read(self, bands: Sequence[int], columns: Span, rows: Span, level: int = 0) -> tuple[Values, Mask | None]:
        with self._lock:
            if level not in self._decoded:
                self._decoded[level] = self._decode(self._factors[level])
            stored = self._decoded[level]
        return read_array(stored[slice(*rows), slice(*columns)], self.band_names, bands)

    def _decode(self, factor: int) -> Values:
        import cv2

        gray, alpha = self.band_names[0] == "gray", self.band_names[-1] == "alpha"
        reduced = cv2.IMREAD_REDUCED_GRAYSCALE_2 * (factor // 2)  # the flags for 4 and 8 are its multiples
        flags = cv2.IMREAD_IGNORE_ORIENTATION | reduced | (cv2.IMREAD_GRAYSCALE if gray else cv2.IMREAD_COLOR_RGB)
        try:
            # From memory, since imread fills the rest of a truncated JPEG with gray.
            decoded = cv2.imdecode(np.fromfile(self._path, np.uint8), cv2.IMREAD_UNCHANGED if alpha else flags)
            if decoded is None:
                raise ValueError("its pixels cannot be decoded")
            if alpha:
                decoded = cv2.cvtColor(decoded, cv2.COLOR_BGRA2RGBA)
                decoded = decoded[..., 2:] if gray else decoded
        except (OSError, ValueError, cv2.error) as error:
            raise _unreadable(self._path, error) from error
        down, across = _STEPS.get(self.orientation, (1, 1))
        pixels = np.atleast_3d(decoded.swapaxes(0, 1) if self._swapped else decoded)[::down, ::across]
        return np.ascontiguousarray(pixels)

    def close(self) -> None:
        self._decoded.clear()
