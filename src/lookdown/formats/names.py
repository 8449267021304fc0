"""How the names of classes, images and splits are compared."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

SPLITS = ("train", "val", "trainval", "test")
_SPLIT_WORDS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"} | {s: s for s in SPLITS}


def class_key(name: str) -> str:
    """What two spellings of one name share: letter case, Unicode form and runs of white space do not count."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def class_list(classes: str | Sequence[str] | None) -> list[str] | None:
    """The names in a `--classes` option, which is "a,b" or a list of such."""
    if classes is None:
        return None
    parts = [classes] if isinstance(classes, str) else classes
    return [name.strip() for part in parts for name in part.split(",") if name.strip()]


@lru_cache(maxsize=4096)
def _splits_in(name: str) -> set[str]:
    return {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPLIT_WORDS}


def split_of(parts: Iterable[str]) -> str:
    """The split that the last telling part of a path names ("valid", "train2017", "JPEGImages-test"), or ""."""
    return next((next(iter(found)) for part in reversed(list(parts)) if len(found := _splits_in(part)) == 1), "")
