"""labelme and X-AnyLabeling JSON, one file an image. Turned boxes are stored by their corners."""

import json
import math
from pathlib import Path
from typing import Any

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_json
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet, stated_size


def read(path: Path) -> list[Sheet]:
    document = load_json(path, limits.IMAGE_LABEL_BYTES)
    with Place(path, "a labelme file has shapes, each with a label and points") as place:
        size = stated_size(document.get("imageWidth"), document.get("imageHeight"))
        sheet = Sheet(path, (document.get("imagePath") or "").strip(), size)
        groups: dict[object, list[dict[str, Any]]] = {}  # the parts of one object share a label and a group_id
        for number, shape in enumerate(document["shapes"], 1):
            place.at = f"shape {number}"
            grouped = shape.get("group_id") is not None and _kind(shape) == "polygon"
            groups.setdefault((shape["label"], shape["group_id"]) if grouped else number, []).append(shape)
        for key, parts in groups.items():
            place.at = f"shape {key}"
            _add(sheet, parts[0], [(float(x), float(y)) for part in parts for x, y in part["points"]])
            sheet.remarks += ["Polygons joined to another of their label and group_id"] * (len(parts) - 1)
    return [sheet]


def _kind(shape: dict[str, Any]) -> str:
    return str(shape.get("shape_type") or "polygon").lower()


def _add(sheet: Sheet, shape: dict[str, Any], points: list[tuple[float, float]]) -> None:
    kind, name, difficult = _kind(shape), shape["label"], shape.get("difficult") is True
    outline = [value for point in points for value in point]
    if kind == "circle":
        (x, y), radius = points[0], math.dist(*points)
        sheet.add_box(name, (x - radius, y - radius, x + radius, y + radius), difficult)
    elif kind in ("rectangle", "mask") and len(points) == 2:
        sheet.add_box(name, outline, difficult)
    elif kind in ("rectangle", "polygon", "rotation", "oriented_rectangle", "quadrilateral") and len(points) > 2:
        sheet.add(name, outline, difficult, oriented=kind != "rectangle")
    else:
        sheet.remarks.append(f"Skipped {kind[:40]} shapes that outline no object")


def write(page: Page, style: Style) -> str:
    shapes: list[dict[str, Any]] = []
    for entry in entries(page, style):
        values = entry.corners if style.oriented else entry.bounds
        shapes.append(
            {
                "label": entry.name,
                "points": list(zip(values[::2], values[1::2], strict=True)),
                "group_id": None,
                "shape_type": "polygon" if style.oriented else "rectangle",
                "flags": {},
                "difficult": entry.difficult,
            }
            | ({"score": entry.score} if style.scores else {})
        )
    width, height = page.size or (None, None)
    image = {"imagePath": page.image or page.name, "imageData": None, "imageWidth": width, "imageHeight": height}
    return json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes, **image}) + "\n"
