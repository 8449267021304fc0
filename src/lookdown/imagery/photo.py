"""Ordinary photos, decoded whole and without GDAL."""

import threading
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from lookdown.errors import LookdownError
from lookdown.imagery.bands import RGB
from lookdown.imagery.source import Mask, Source, Span, Values, read_array

MOST_PIXELS = 256_000_000
"""Larger photos go to GDAL, which reads them row by row."""

_DAMAGE = OSError, SyntaxError, ValueError, EOFError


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
        self._orientation = Image.Image.getexif(header).get(ExifTags.Base.Orientation, 1)
        self.width, self.height = header.size[:: -1 if self._orientation in (5, 6, 7, 8) else 1]
        gray, alpha = header.mode in ("1", "L", "LA"), header.has_transparency_data
        self._mode = ("L" if gray else "RGB") + "A" * alpha
        self.band_names = (("gray",) if gray else RGB) + ("alpha",) * alpha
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
        try:
            with self._path.open("rb") as file:
                image = _header(file)
                if image is None:
                    raise ValueError("it has changed since it was opened")
                image.draft(None, (image.width // factor, image.height // factor))
                if self._orientation != 1:
                    ImageOps.exif_transpose(image, in_place=True)
                return np.atleast_3d(np.asarray(image if image.mode == self._mode else image.convert(self._mode)))
        except _DAMAGE as error:
            raise _unreadable(self._path, error) from error

    def close(self) -> None:
        self._decoded.clear()
