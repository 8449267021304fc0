"""Finding the rasters that a layer may lie on."""

from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.imagery import IMAGE_SUFFIXES, Georeference, open_raster
from lookdown.imagery.opening import is_gdal_name

Sources = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Header:
    """A raster's size and place."""

    name: str
    path: str
    width: int
    height: int
    georeference: Georeference | None

    @classmethod
    def of(cls, path: str) -> "Header":
        with open_raster(path) as raster:
            return cls(raster.name, path, raster.width, raster.height, raster.georeference)


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def find_rasters(images: Sources | None, labels: Path) -> list[Header]:
    """The files, folders, globs or URLs given; by default those beside the labels or in a nearby `images` folder."""
    if images is not None:
        paths = [path for source in listed(images) for path in _expand(source)]
    else:
        folder = labels.absolute().parent
        nearby = _inside(folder, "*"), _inside(folder / "images", "**/*"), _inside(folder.parent / "images", "**/*")
        paths = next(filter(None, nearby), [])
    if not paths:
        where = f"beside {labels}" if images is None else f"in {', '.join(map(str, listed(images)))}"
        raise LookdownError(f"There is no image {where}. Give the labelled raster, or a folder of them, with --images.")
    return [Header.of(path) for path in dict.fromkeys(paths)]


def _expand(source: str | Path) -> list[str]:
    if is_gdal_name(source):
        return [str(source)]
    if Path(source).is_dir():
        return _inside(Path(source), "**/*")
    matches = [] if Path(source).exists() else sorted(glob(str(source), recursive=True))  # noqa: PTH207
    return [match for match in matches if Path(match).suffix.lower() in IMAGE_SUFFIXES] or [str(source)]


def _inside(folder: Path, pattern: str) -> list[str]:
    files = sorted(folder.glob(pattern))
    return [str(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")]
