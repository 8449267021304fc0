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

    @cached_property
    def images(self) -> list[Path]:
        return list(self._images)

    @cached_property
    def _by_name(self) -> dict[str | tuple[str, str], list[Path]]:
        found: dict[str | tuple[str, str], list[Path]] = defaultdict(list)
        for image in self.images:
            found[stem := class_key(image.stem)].append(image)
            found[image.parts[-2], stem].append(image)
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
        found = [image for image in self._called(stem, folder[-1]) if self.may_label(label, image)]
        return self._best(found, label, folder, stem, stated or label.stem)

    def referred_to(self, label: Path, stated: str) -> Path | None:
        """The image that a file names, by a path that may be relative to any folder or come from another machine."""
        stated = stated.replace("\\", "/")
        if not self._given and (beside := _existing(label.parent / stated)):
            return beside
        *folders, _ = stated.split("/")
        stem, folder = image_stem(stated), "".join(folders[-1:])
        # Label Studio puts eight hexadecimal digits before the name of an upload.
        found = self._called(stem, folder) or self._called(re.sub("^[0-9a-f]{8}-", "", stem), folder)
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

    def _called(self, stem: str, folder: str) -> list[Path]:
        found = self._by_name.get(key := class_key(stem), [])
        # Thousands of folders may each hold an image of this name.
        return self._by_name.get((folder, key), found) if len(found) > 16 else found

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
