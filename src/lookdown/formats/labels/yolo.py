"""YOLO text, one file an image: a class's number, then a box, four corners or a polygon, as shares of the image."""

from collections.abc import Mapping
from pathlib import Path

from lookdown.formats.labels.load import Place
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet

FARTHEST = 4.0
"""Corners may lie outside the image, but a larger value than this is a number of pixels."""


def read(path: Path, names: Mapping[int, str] | None = None, declared: tuple[str, ...] = ()) -> list[Sheet]:
    """Without `names`, classes are called by their numbers."""
    sheet = Sheet(path, unit=(1, 1), declared=declared)
    with Place(path, "a YOLO line is a class number and cx cy w h, or x y pairs, each between 0 and 1") as place:
        for line in place.lines():
            number, *values = map(float, line.split())
            if not number.is_integer() or number < 0 or (names and number not in names):
                raise ValueError(f"class {number:g} is not among the {len(names) if names else 'numbered'} classes")
            name = names[int(number)] if names else str(int(number))
            if (largest := max(map(abs, values), default=0)) > FARTHEST:
                raise ValueError(f"{largest:g} is no share of the image's size")
            if len(values) == 4:
                cx, cy, w, h = values
                sheet.add_box(name, (cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2))
            elif len(values) == 5:
                raise ValueError("its sixth number may be a score or an angle; remove it, or give four corners")
            elif len(values) == 9:
                sheet.add(name, values[:8])
                sheet.remarks.append("Lines that end in a score, which was ignored")
            else:
                sheet.add(name, values)
    return [sheet]


def write(page: Page, style: Style) -> str:
    """Four corners, or cx cy w h for upright boxes. No scores: trainers would take them for coordinates."""
    lines = []
    for entry in entries(page, style):
        x0, y0, x1, y1 = entry.bounds
        values = entry.corners if style.oriented else [(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]
        shares = " ".join(f"{value / page.known_size[index % 2]:.8f}" for index, value in enumerate(values))
        lines.append(f"{entry.label} {shares}\n")
    return "".join(lines)
