"""CSV with one object a row: its measurements, its centre on the map, and its outline in pixels as WKT."""

import csv
from collections.abc import Iterable
from pathlib import Path

from lookdown.files import atomic
from lookdown.formats.results.scene import NUMBERS, SceneResult, measure, numbers, rings

COLUMNS = ("class", *NUMBERS, "units", "longitude", "latitude", "image", "image_path", "geometry")
_POLYGON = f"POLYGON (({', '.join(['%.2f %.2f'] * 5)}))"


def as_text(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def write(scenes: Iterable[SceneResult], out: Path) -> None:
    with atomic(out) as scratch, scratch.open("w", newline="", encoding="utf-8", errors="replace") as file:
        table = csv.writer(file)
        table.writerow(COLUMNS)
        for scene in (batch for whole in scenes for batch in whole.batches()):
            measured, count = measure(scene), len(scene.boxes)
            names = [as_text(name) for name in scene.classes]
            columns = [
                [names[label] for label in scene.boxes.labels.tolist()],
                *(values.tolist() for values in numbers(scene, measured).values()),
                [measured.units] * count,
                *(measured.corners.mean(axis=1).round(9).T.tolist() if scene.crs else [[""] * count] * 2),
                [as_text(scene.name)] * count,
                [as_text(str(scene.source))] * count,
                [_POLYGON % tuple(ring) for ring in rings(scene.boxes.corners).reshape(-1, 10).tolist()],
            ]
            table.writerows(zip(*columns, strict=True))
