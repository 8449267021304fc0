"""Finding files."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats.names import split_of
from lookdown.imagery import IMAGE_SUFFIXES

_QUALIFIER = r"(jpeg|png|all|raw|train|val|valid|trainval|test|\d+)?"
IMAGE_FOLDER = re.compile(rf"^{_QUALIFIER}[-_ ]?(images?|imgs?|rgb|photos)[-_ ]?{_QUALIFIER}$", re.IGNORECASE)
LABEL_FOLDER = re.compile("label|annot", re.IGNORECASE)
LEVELS_UP = 3
"""How far above a folder of labels its images and its list of classes are looked for."""


def absolute(path: str | Path) -> Path:
    """Without "..", but with links as they are: a linked file belongs to the folder that holds the link."""
    return Path(os.path.normpath(Path(path).absolute()))


def children(folder: Path) -> list[os.DirEntry[str]]:
    """A folder's entries by name, less hidden ones and the debris of archives."""
    try:
        with os.scandir(folder) as entries:
            return sorted((e for e in entries if e.name[0] != "." and e.name != "__MACOSX"), key=lambda e: e.name)
    except OSError as error:
        raise LookdownError(f"Cannot list {folder}: {error.strerror}.") from error


def walk(folder: Path, *, strict: bool = True, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file under a folder, through links but not round in circles. Unless `strict`, past closed folders too."""
    if (real := folder.resolve()) not in above and (strict or os.access(folder, os.R_OK | os.X_OK)):
        above |= {real, *(() if above else real.parents)}
        for entry in children(folder):
            if entry.is_symlink() and not os.access(entry, os.F_OK):
                continue
            if entry.is_dir():
                yield from walk(folder / entry.name, strict=strict, above=above)
            elif entry.is_file():
                yield folder / entry.name


def only_images(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]


def images_around(folder: Path) -> list[Path]:
    """The images for a folder that holds only labels: those in the nearest folders called "images" or the like."""
    for level, parent in enumerate(islice(folder.parents, LEVELS_UP)):
        entries = children(parent) if os.access(parent, os.R_OK) else []
        # COCO keeps annotations/ beside train2017/ and val2017/.
        splits_too = level == 0 and folder.name.lower().startswith("annotation")
        named = [e for e in entries if IMAGE_FOLDER.search(e.name) or (splits_too and split_of((e.name,)))]
        found = only_images(file for entry in named if entry.is_dir() for file in walk(parent / entry.name))
        if found or (level == 0 and (found := images_in(parent))):
            return found
        if not LABEL_FOLDER.search(parent.name):  # what lies higher belongs to something else
            break
    return []


def image_stem(name: str) -> str:
    """The last part of a path as any system writes it, less an image's suffix. Other dots are part of the name."""
    last = name.replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = last.rpartition(".")
    return stem if f"{dot}{suffix.lower()}" in IMAGE_SUFFIXES and stem else last


def images_in(folder: Path) -> list[Path]:
    """Those directly in it."""
    return only_images(folder / entry.name for entry in children(folder)) if os.access(folder, os.R_OK) else []
