"""DOTA text, one file an image: optional `imagesource:` and `gsd:` lines, then `x1 y1 ... x4 y4 class difficult`."""

import re
from contextlib import suppress
from functools import lru_cache, partial
from itertools import dropwhile
from pathlib import Path

import msgspec

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_text
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet

HEADERS = ("imagesource", "gsd", "acquisition dates")
FINEST = 1e-3
"""Metres. Some of DOTA's own files give degrees, which are not taken for a resolution."""
NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


@lru_cache(maxsize=1024)
def name_and_flag(tail: str) -> tuple[str, bool]:
    """Split what follows the corners. A name may hold spaces, but stray numbers are not taken for a part of it."""
    words = tail.split()
    flag = words.pop() if len(words) > 1 and NUMBER.fullmatch(words[-1]) else "0"
    if float(flag) not in (0, 1, 2):
        raise ValueError(f"the difficult flag is {flag}, not 0, 1 or 2")
    numbers = [bool(NUMBER.fullmatch(word)) for word in words]
    if len(words) > 1 and (numbers[0] or sum(numbers) > 2):
        raise ValueError("there are more than eight coordinates")
    return " ".join(words), float(flag) != 0


def read(path: Path) -> list[Sheet]:
    sheet = Sheet(path, oriented=True)
    lines = load_text(path, limits.IMAGE_LABEL_BYTES).splitlines()
    with suppress(ValueError, msgspec.ValidationError):  # the usual file goes by columns, in half the time
        rows = [line.split(None, 8) for line in dropwhile(partial(_read_header, sheet), lines) if line]
        *columns, tails = zip(*rows, strict=True)
        if len(columns) == 8:
            names, flags = zip(*map(name_and_flag, tails), strict=True)
            sheet.fill(names, msgspec.convert(columns, list[list[float]], strict=False), flags)
            return [sheet]
    with Place(path, "a DOTA line is x1 y1 x2 y2 x3 y3 x4 y4 class difficult") as place:
        for line in place.lines():
            if _read_header(sheet, line):
                continue
            *corners, tail = line.split(None, 8)
            if len(corners) < 8:
                raise ValueError(f"{line[:80]!r} has {len(corners) + 1} fields between spaces, not 9 or 10")
            name, difficult = name_and_flag(tail)
            sheet.add(name, list(map(float, corners)), difficult)
    return [sheet]


def _read_header(sheet: Sheet, line: str) -> bool:
    """False if the line is none."""
    key, _, value = map(str.strip, line.lower().partition(":"))
    if key == "gsd" and NUMBER.fullmatch(value) and FINEST < float(value) < 1e6:
        sheet.resolution = float(value)
    return key in HEADERS


def write(page: Page, style: Style) -> str:
    lines = [f"gsd:{page.resolution:.6g}\n"] if page.resolution else []
    for entry in entries(page, style):
        corners = " ".join(f"{value:.10g}" for value in entry.corners)
        lines.append(f"{corners} {_written_name(entry.name)} {entry.difficult:d}\n")
    return "".join(lines)


def _written_name(name: str) -> str:
    """The name itself, or with hyphens for its spaces if its words would be taken for coordinates."""
    try:
        return name_and_flag(f"{name} 0")[0]
    except ValueError:
        return "-".join(name.split())
