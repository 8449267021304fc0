"""Results as labels, to be corrected in a labelling tool and trained on."""

from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

from lookdown.formats.labels.page import Page, Style
from lookdown.formats.results.scene import SceneResult
from lookdown.formats.write import write_labels


def write(scenes: Iterable[SceneResult], out: Path, format: str) -> None:
    """All scenes must have the same classes, as those of one model do."""
    rest = iter(scenes)
    first = list(islice(rest, 1))
    pages = (Page(s.name, s.source, (s.width, s.height), s.boxes) for s in chain(first, rest))
    write_labels({"": pages}, Style(first[0].classes if first else (), scores=True), out, format)
