"""UCAS-AOD text, one file an image: `x1 y1 ... x4 y4 theta x y w h`, after a class name or in a class's folder."""

from pathlib import Path

from lookdown.formats.labels.load import Place
from lookdown.formats.labels.sheet import Sheet

FIELDS = 13


def read(path: Path) -> list[Sheet]:
    sheet = Sheet(path, oriented=True)
    folder = path.parent.name.lower()
    with Place(path, "a UCAS-AOD line is x1 y1 x2 y2 x3 y3 x4 y4 theta x y w h") as place:
        for line in place.lines():
            words = line.split()
            name = words.pop(0) if line[0].isalpha() else "airplane" if folder == "plane" else folder
            if len(words) != FIELDS:
                raise ValueError(f"there are {len(words)} numbers, not {FIELDS}")
            *corners, _, x, y, w, h = map(float, words)
            sheet.add(name, corners)
            sheet.also_upright((x, y, x + w, y + h))
    return [sheet]
