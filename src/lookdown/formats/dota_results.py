"""Reading detections in the DOTA benchmark's form: a folder with one file a class."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.labels.load import load_bytes, load_text
from lookdown.formats.limits import MEGABYTE
from lookdown.geometry import Boxes, Floats, Indices

LAYOUTS = {"Task1_": "image score x1 y1 x2 y2 x3 y3 x4 y4", "Task2_": "image score xmin ymin xmax ymax"}
"""What a line holds, by the start of the file's name: oriented boxes, then horizontal ones."""
FILE_BYTES = 1000 * MEGABYTE


@dataclass(frozen=True)
class Results:
    """The detections of a folder."""

    classes: tuple[str, ...]
    """One for each file, empty ones too."""
    found: dict[str, Boxes]
    """By image name. Labels index `classes`."""
    oriented: bool


class _Lines(NamedTuple):
    names: list[str]
    images: Indices
    """(N,) each line's index into `names`."""
    rows: Floats


def read_results(folder: Path) -> Results:
    """Read every `Task1_<class>.txt` of a folder or, if it has none, every `Task2_<class>.txt`."""
    for prefix, layout in LAYOUTS.items():
        if paths := sorted(folder.glob(f"{prefix}*.txt")):
            files = [_read_file(path, layout) for path in paths]
            break
    else:
        raise LookdownError(
            f"{folder} holds no Task1_<class>.txt or Task2_<class>.txt file. "
            "Give a model, or a folder as `lookdown detect --format dota` writes it."
        )
    ids: dict[str, int] = {}
    images = np.concatenate(
        [np.array([ids.setdefault(name, len(ids)) for name in file.names], np.int64)[file.images] for file in files]
    )
    order = images.argsort(kind="stable")
    rows = np.concatenate([file.rows for file in files]).take(order, axis=0)
    labels = np.repeat(np.arange(len(files)), [len(file.rows) for file in files])[order]
    oriented = prefix == "Task1_"
    if oriented:
        boxes = Boxes.from_quads(rows[:, 1:].reshape(-1, 4, 2), labels, rows[:, 0])
    else:
        boxes = Boxes.from_bounds(rows[:, 1:], labels, rows[:, 0])
    starts = images[order].searchsorted(np.arange(len(ids) + 1))
    return Results(
        tuple(unquote(path.stem.removeprefix(prefix)) for path in paths),
        {name: boxes[starts[index] : starts[index + 1]] for name, index in ids.items()},
        oriented,
    )


def _read_file(path: Path, layout: str) -> _Lines:
    """The image and the numbers of each line."""
    count = layout.count(" ")
    if parsed := _parse_plain(load_bytes(path, FILE_BYTES), count):
        return parsed
    lines = load_text(path, FILE_BYTES).splitlines()
    if parsed := _parse(lines, count):
        return parsed
    start, end = 0, len(lines)
    while end - start > 1:  # bisect to the first bad line
        middle = (start + end) // 2
        start, end = (middle, end) if _parse(lines[start:middle], count) else (start, middle)
    raise LookdownError(
        f"{path}, line {start + 1}: expected `{layout}` in finite numbers, but found {lines[start][:120]!r}. "
        "Correct or remove the line."
    )


def _parse_plain(content: bytes, count: int) -> _Lines | None:
    """As `_parse` in a quarter of the time, for the usual file, which has single spaces and none in a name."""
    import pyarrow as pa
    from pyarrow import csv

    types = {"image": pa.dictionary(pa.int32(), pa.string())} | {str(index): pa.float64() for index in range(count)}
    try:
        table = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(column_names=list(types)),
            csv.ParseOptions(delimiter=" ", quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=[]),
        )
        images, *numbers = table.combine_chunks().to_batches()[0].columns
    except (pa.ArrowInvalid, IndexError):
        return None
    names = [name.strip() for name in images.dictionary.to_pylist()]
    rows = np.column_stack([np.from_dlpack(column) for column in numbers])
    sound = all(names) and np.isfinite(rows).all()
    return _Lines(names, np.from_dlpack(images.indices).astype(np.int64), rows) if sound else None


def _parse(lines: list[str], count: int) -> _Lines | None:
    """Split lines into a name, which may hold spaces, and `count` numbers; None if any line is not like that."""
    lines = list(filter(None, map(str.strip, lines)))
    if not lines:
        return _Lines([], np.arange(0), np.empty((0, count)))
    try:
        numbers = np.loadtxt(lines, comments=None, usecols=range(-count, 0), ndmin=2)
        names = [line.rsplit(None, count)[-count - 1] for line in lines]
    except (ValueError, IndexError):
        return None
    return _Lines(names, np.arange(len(names)), numbers) if np.isfinite(numbers).all() else None
