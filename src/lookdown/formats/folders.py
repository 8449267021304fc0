"""Finding files, and the image that a label file means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats.names import class_key, split_of
from lookdown.imagery import IMAGE_SUFFIXES
from lookdown.messages import some

IMAGE_FOLDER = re.compile(r"images?(?!sets)|imgs?\b|^rgb$|^photos$", re.IGNORECASE)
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


def walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file under a folder, through links but not round in circles."""
    if (real := folder.resolve()) not in above:
        above |= {real, *(() if above else real.parents)}
        for entry in children(folder):
            if entry.is_symlink() and not (folder / entry.name).exists():
                continue
            if entry.is_dir():
                yield from walk(folder / entry.name, above)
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
        named = [e for e in entries if IMAGE_FOLDER.search(e.name) or (splits_too and split_of([e.name]))]
        found = only_images(file for entry in named if entry.is_dir() for file in walk(parent / entry.name))
        if found or (level == 0 and (found := only_images(parent / entry.name for entry in entries))):
            return found
    return []


def image_stem(name: str) -> str:
    """The last part of a path as any system writes it, less an image's suffix. Other dots are part of the name."""
    last = name.replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = last.rpartition(".")
    return stem if f"{dot}{suffix.lower()}" in IMAGE_SUFFIXES and stem else last


@lru_cache(maxsize=4096)
def kinship(label_folder: tuple[str, ...], image_folder: tuple[str, ...]) -> tuple[bool, int, int, bool]:
    """How well two folders belong together; greater is better. The first item is false for different splits."""
    pairs = enumerate(zip(label_folder, image_folder, strict=False))
    shared = next((index for index, (a, b) in pairs if a != b), min(len(label_folder), len(image_folder)))
    ours, theirs = label_folder[shared:], image_folder[shared:]
    a, b = split_of(ours), split_of(theirs)
    alike = len(set(ours) & set(theirs)) + (a == b != "")
    return a in b or b in a, shared, alike, not theirs or any(map(IMAGE_FOLDER.search, theirs))


class ImageIndex:
    """Images by name, whatever the letter case, Unicode form or suffix."""

    def __init__(self, images: Iterable[Path]) -> None:
        self.images = list(dict.fromkeys(images))
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for image in self.images:
            self._by_stem[stem := class_key(image.stem)].append(image)
            self._by_folder[image.parts[-2], stem].append(image)

    def named_like(self, label: Path, stated: str = "") -> Path | None:
        """The image for a file that labels just one. That is never an image in another split's folder."""
        stem, folder = image_stem(label.stem), label.parts[:-1]
        found = [image for image in self._called(stem, folder[-1]) if kinship(folder, image.parts[:-1])[0]]
        return self._best(found, label, folder, stem, stated or label.stem)

    def referred_to(self, label: Path, stated: str) -> Path | None:
        """The image that a file names, by a path that may be relative to any folder or come from another machine."""
        parts = stated.replace("\\", "/").split("/")
        stem, folder = image_stem(stated), parts[-2] if len(parts) > 1 else ""
        # Label Studio puts eight hexadecimal digits before the name of an upload.
        found = self._called(stem, folder) or self._called(re.sub("^[0-9a-f]{8}-", "", stem), folder)
        if folder and split_of(parts[:-1]):  # never val/1.jpg for a missing train/1.jpg
            found = [
                image
                for image in found
                if image.parts[-2] == folder or kinship(tuple(parts[:-1]), image.parts[-3:-1])[0]
            ]
        if len(found) > 1:
            depths = [_common_end(parts[:-1], image.parts[:-1]) for image in found]
            deepest = max(depths)
            found = [image for image, depth in zip(found, depths, strict=True) if depth == deepest]
        return self._best(found, label, (*label.parts[:-1], label.stem), stem, stated)

    def _called(self, stem: str, folder: str) -> list[Path]:
        found = self._by_stem.get(key := class_key(stem), [])
        # Thousands of folders may each hold an image of this name.
        return self._by_folder.get((folder, key), found) if len(found) > 16 else found

    def _best(self, found: list[Path], label: Path, folder: tuple[str, ...], stem: str, stated: str) -> Path | None:
        if len(found) < 2:
            return found[0] if found else None
        ranks = [
            (*kinship(folder, image.parts[:-1]), image.stem == stem, stated.lower().endswith(image.suffix.lower()))
            for image in found
        ]
        top = max(ranks)
        best = [image for image, rank in zip(found, ranks, strict=True) if rank == top]
        if len(best) > 1:
            raise LookdownError(
                f"{label} could label any of {some(best)}. Keep one, or name their folder with --images."
            )
        return best[0]


def _common_end(a: list[str], b: tuple[str, ...]) -> int:
    pairs = enumerate(zip(reversed(a), reversed(b), strict=False))
    return next((index for index, (x, y) in pairs if x != y), min(len(a), len(b)))
