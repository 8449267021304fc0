"""From what a user gives (files, folders, patterns, lists, URLs, arrays) to the scenes that it stands for."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.formats.names import unique_names
from lookdown.imagery import IMAGE_SUFFIXES
from lookdown.imagery.opening import is_gdal_name

Source = str | NDArray[Any]
"""What `open_raster` opens."""
Given = str | Path | NDArray[Any]
LIST_SUFFIXES = {".txt", ".lst", ".list"}


def find_sources(given: Iterable[Given | Iterable[Given]]) -> list[Source]:
    """Every scene once, in the order given; a folder's or pattern's files in order of their paths."""
    found: dict[str | int, Source] = {}
    for item in given:
        for part in [item] if isinstance(item, str | os.PathLike | np.ndarray) else item:
            if isinstance(part, np.ndarray):
                found[len(found)] = part
            else:
                for name in _expand(os.fspath(part)):
                    found.setdefault(name if is_gdal_name(name) else os.path.realpath(name), name)
    if not found:
        raise LookdownError(
            "There are no images to search. Give files, folders, patterns, URLs or a .txt list of them."
        )
    return list(found.values())


def _expand(name: str, lists: bool = True) -> Iterator[str]:
    path = Path(name)
    if is_gdal_name(name):
        yield name
    elif os.path.isdir(name):  # noqa: PTH112 (unlike Path's, it takes any text)
        files = (file for file in path.rglob("*") if not any(p[0] == "." for p in file.relative_to(path).parts))
        yield from _images(files, f"The folder {name} holds")
    elif not os.path.lexists(name) and glob.has_magic(name):
        yield from _images(map(Path, glob.glob(name, recursive=True)), f"The pattern {name} matches")  # noqa: PTH207
    elif lists and path.suffix.lower() in LIST_SUFFIXES:
        for line in _lines(path):
            # Lists are written both by `ls`, from the working folder, and to lie beside their files.
            beside = str(path.parent / line)
            here = is_gdal_name(line) or (os.path.lexists(line) and not os.path.lexists(beside))
            yield from _expand(line if here else beside, lists=False)
    else:
        yield name


def _images(files: Iterable[Path], place: str) -> list[str]:
    images = sorted(str(file) for file in files if file.suffix.lower() in IMAGE_SUFFIXES and not file.is_dir())
    if not images:
        raise LookdownError(f"{place} no images ({' '.join(sorted(IMAGE_SUFFIXES))}). Check it, or name the files.")
    return images


def _lines(path: Path) -> list[str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise LookdownError(f"Cannot read the list {path}: {error}. Give UTF-8 text, one image a line.") from error
    return [name for line in lines if (name := line.strip().strip('"')) and not name.startswith("#")]


def name_sources(sources: Sequence[Source]) -> list[str]:
    """The names that a data set would give these images."""
    texts = (source if isinstance(source, str) else "array" for source in sources)
    return unique_names([PurePath(text.split("?")[0] if is_gdal_name(text) else text) for text in texts])
