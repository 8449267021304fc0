"""Splits that are given by the names of their images, not by the folders of their labels."""

from collections.abc import Mapping, Set
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats.dataset import counted
from lookdown.formats.folders import image_stem, images_in
from lookdown.formats.labels.load import Place
from lookdown.formats.names import SPLITS, class_key, split_of
from lookdown.formats.recognise import recognise

LIST_NAMES = {f"{split}.txt" for split in (*SPLITS, "valid", "validation")}


def is_split_list(path: Path) -> bool:
    if path.name.lower() not in LIST_NAMES:
        return False
    # Else it may be the labels of an image called "test". VOC's lists for other tasks are left alone.
    beside = {image.stem for image in images_in(path.parent)}
    other_task = path.parent.name in ("Segmentation", "Layout", "Action")
    return recognise(path) is None and path.stem not in beside and not other_task


def listed_stems(listing: Path) -> frozenset[str]:
    return frozenset(class_key(image_stem(line)) for line in Place(listing, "").lines())


def listed_splits(lists: dict[Path, str]) -> dict[str, frozenset[str]]:
    members: dict[str, frozenset[str]] = {}
    for listing, name in lists.items():
        if members.setdefault(split_of((name,)), stems := listed_stems(listing)) != stems:
            raise LookdownError(
                f"There are several lists of the {name} split, such as {listing}. Give one as the data."
            )
    return members


def by_image_folder(images: list[Path], splits: list[str]) -> dict[str, frozenset[str]]:
    """Splits where only the images are divided, as by JPEGImages-trainval/ and JPEGImages-test/."""
    names = set(splits) - {""}
    pairs = list(zip(images, splits, strict=True)) if len(names) > 1 else []
    return {
        name: frozenset(class_key(i.stem) for i, split in pairs if split == name) for name in sorted(names) if pairs
    }


def leak_notes(members: Mapping[str, Set[str]]) -> list[str]:
    both = sorted(members.get("train", set()) & (members.get("val", set()) | members.get("test", set())))
    return (
        [counted("Training images that are also listed for scoring, which flatters the scores", both)] if both else []
    )
