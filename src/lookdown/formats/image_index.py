"""Finding the image that a label file means, when names differ in case, suffix or folder."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats.folders import IMAGE_FOLDER, absolute, image_stem
from lookdown.formats.names import class_key, split_of
from lookdown.messages import some


@lru_cache(maxsize=4096)
def kinship(label_folder: tuple[str, ...], image_folder: tuple[str, ...]) -> tuple[bool, int, int, bool]:
    """How well two folders belong together; greater is better. The first item is false for different splits."""
    pairs = enumerate(zip(label_folder, image_folder, strict=False))
    shared = next((index for index, (a, b) in pairs if a != b), min(len(label_folder), len(image_folder)))
    ours, theirs = label_folder[shared:], image_folder[shared:]
    a, b = split_of(ours), split_of(theirs)
    alike = len(set(ours) & set(theirs)) + (a == b)
    return a in b or b in a, shared, alike, not theirs or any(map(IMAGE_FOLDER.search, theirs))


class ImageIndex:
    """Images by name, whatever the letter case, Unicode form or suffix."""

    def __init__(self, images: Iterable[Path], *, given: bool = True) -> None:
        """`images` is iterated only when needed. Unless they are `given`, a file may name one not among them."""
        self._images, self._given = images, given
        self._by_place: dict[str, dict[tuple[tuple[str, ...], str | None], list[Path]]] = {}

    @cached_property
    def images(self) -> list[Path]:
        return list(self._images)

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        for image in self.images:
            found[class_key(image.stem)].append(image)
        return found

    @cached_property
    def _one_split(self) -> bool:
        return len({split_of(folder) for folder in {image.parts[:-1] for image in self.images}}) == 1

    def may_label(self, label: Path, image: Path) -> bool:
        """False for an image in another split's folder, unless the user gave just that folder."""
        return kinship(label.parts[:-1], image.parts[:-1])[0] or (self._given and self._one_split)

    def named_like(self, label: Path, stated: str = "") -> Path | None:
        """The image for a file that labels just one."""
        stem, folder = image_stem(label.stem), label.parts[:-1]
        found = [image for image in self._called(stem, label, folder[-1]) if self.may_label(label, image)]
        return self._best(found, label, folder, stem, stated or label.stem)

    def referred_to(self, label: Path, stated: str) -> Path | None:
        """The image that a file names, by a path that may be relative to any folder or come from another machine."""
        stated = stated.replace("\\", "/")
        if not self._given and (beside := _existing(label.parent / stated)):
            return beside
        *folders, _ = stated.split("/")
        stem, folder = image_stem(stated), "".join(folders[-1:])
        # Label Studio puts eight hexadecimal digits before the name of an upload.
        found = self._called(stem, label, folder) or self._called(re.sub("^[0-9a-f]{8}-", "", stem), label, folder)
        if not re.match("/|[A-Za-z]+:", stated) and (
            split := split_of(tuple(folders))
        ):  # never val/1.jpg for train/1.jpg
            allowed = "", "trainval", split, split_of((*label.parts[-3:-1], label.stem))
            found = [image for image in found if split_of(image.parts[-3:-1]) in allowed]
        depths = [_common_end(folders, image.parts[:-1]) for image in found]
        deepest = max(depths, default=0)
        found = [image for image, depth in zip(found, depths, strict=True) if depth == deepest]
        if not found and folders and not self._given:
            return _existing(Path(stated))
        return self._best(found, label, (*label.parts[:-1], label.stem), stem, stated)

    def _called(self, stem: str, label: Path, folder: str) -> list[Path]:
        """The images of a name. Thousands of folders may each hold one, so many are narrowed down by their place."""
        found = self._by_stem.get(key := class_key(stem), [])
        if len(found) <= 8:
            return found
        if not (places := self._by_place.setdefault(key, defaultdict(list))):
            for image in found:
                for depth in range(1, len(image.parts)):
                    places[image.parts[:depth], None].append(image)
                    places[image.parts[:depth], image.parts[-2]].append(image)
        above = (label.parts[:depth] for depth in range(len(label.parts) - 1, 0, -1))
        return next((places.get((at, folder)) or places[at, None] for at in above if (at, None) in places), found)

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


def _existing(path: Path) -> Path | None:
    try:
        return path if (path := absolute(path)).is_file() else None
    except (OSError, ValueError):
        return None
