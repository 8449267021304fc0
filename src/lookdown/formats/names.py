"""How the names of classes, images and splits are compared."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath

SPLITS = ("train", "val", "trainval", "test")
_SPLIT_WORDS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"} | {s: s for s in SPLITS}


def class_key(name: str) -> str:
    """What two spellings of one name share: letter case, Unicode form and runs of white space do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@lru_cache(maxsize=4096)
def split_of(parts: tuple[str, ...]) -> str:
    """The split that the last telling part of a path names ("valid", "train2017", "JPEGImages-test"), or ""."""
    for part in reversed(parts):
        found = {_SPLIT_WORDS[word] for word in re.findall("[a-z]+", part.lower()) if word in _SPLIT_WORDS}
        if len(found) == 1:
            return found.pop()
    return ""


def unique_names(paths: Sequence[PurePath]) -> list[str]:
    """An image's name is its stem; where stems collide, with the folders that tell them apart before it."""
    stems, groups = [path.stem for path in paths], defaultdict(list)
    for stem, path in zip(stems, paths, strict=True):
        groups[stem].append(path.parts[:-1])
    telling = {
        stem: [depth for depth, level in enumerate(zip(*group, strict=False)) if len(set(level)) > 1]
        for stem, group in groups.items()
        if len(group) > 1
    }
    seen: Counter[str] = Counter()
    names = []
    for stem, path in zip(stems, paths, strict=True):
        name = "_".join([*(path.parts[depth] for depth in telling.get(stem, ())), stem])
        seen[name] += 1
        names.append(f"{name}~{seen[name]}" if seen[name] > 1 else name)
    return names
