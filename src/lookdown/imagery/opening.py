"""From a path, a URL or an array to a `Raster`."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from lookdown.errors import LookdownError
from lookdown.imagery.bands import choose_bands, fit_bands
from lookdown.imagery.raster import Raster
from lookdown.imagery.source import ArraySource, Source, Values

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".webp"})
IMAGE_SUFFIXES = PHOTO_SUFFIXES | {".tif", ".tiff", ".jp2", ".j2k", ".vrt", ".img", ".ntf", ".nitf", ".gif"}
"""What counts as an image in a folder, in lower case. A file that is given by name may be anything GDAL opens."""


def open_raster(source: str | Path | Values, *, bands: Sequence[int] | None = None) -> Raster:
    """Open a file, a URL, or an (H, W) or (H, W, C) array in RGB order.

    `bands` are numbered from 1 as stored. By default all but alpha are taken, with red, green and blue first.
    """
    stored = _open(source)
    return Raster(_name(source), stored, choose_bands(stored.label, stored.band_names, bands))


def open_for(source: str | Path | Values, band_names: Sequence[str], bands: Sequence[int] | None = None) -> Raster:
    """As `open_raster`, with the bands that a model takes: matched by name, else in order, or between gray and RGB."""
    stored = _open(source)
    chosen = fit_bands(stored.label, stored.band_names, bands, band_names)
    return Raster(_name(source), stored, chosen, len(band_names))


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height as `open_raster` presents them, from the header."""
    stored = _open(path, placed=False)
    stored.close()
    return stored.width, stored.height


def is_gdal_name(source: str | Path) -> bool:
    """Whether this is a URL, a /vsi path or a name like NETCDF:file:variable, which only GDAL can look up."""
    return bool(re.match(r"/vsi\w+/|[A-Za-z][\w+]+:", str(source))) and not Path(str(source)[:255]).exists()


def _name(source: str | Path | Values) -> str:
    if isinstance(source, np.ndarray):
        return "array"
    return PurePosixPath(str(source).split("?")[0]).stem if is_gdal_name(source) else Path(source).stem


def _open(source: str | Path | Values, *, placed: bool = True) -> Source:
    """A photo with a world file goes to GDAL, unless its place is not needed and its size is the same either way."""
    if isinstance(source, np.ndarray):
        return ArraySource(source)
    name, key, plain = str(source), None, False
    if not is_gdal_name(source):
        path = Path(source)
        try:
            status = path.stat()
        except OSError as error:
            raise LookdownError(f"Cannot open the image {path}: {error.strerror}. Check the path.") from error
        key = str(path.absolute()), status.st_size, status.st_mtime_ns
        name, plain = str(path), path.suffix.lower() in IMAGE_SUFFIXES - {".vrt", ".img"}
        if path.suffix.lower() in PHOTO_SUFFIXES:
            from lookdown.imagery.photo import open_photo

            photo = open_photo(path)
            if photo and not ((placed or photo.orientation != 1) and _has_sidecar(path)):
                return photo
    from lookdown.imagery.gdal import GdalSource

    return GdalSource(name, key or name, plain=plain)


def _has_sidecar(path: Path) -> bool:
    """Whether a world file or GDAL's .aux.xml may put a photo on the map."""
    kind = path.suffix.lower()
    endings = f".{kind[1]}{kind[-1]}w", f"{kind}w", ".wld"
    names = [path.stem + cased for ending in endings for cased in (ending, ending.upper())]
    return any(path.with_name(name).exists() for name in (*names, f"{path.name}.aux.xml"))
