"""Label Studio's JSON export. Coordinates are percentages of the image's width and height.

A rectangle turns by `rotation` degrees, clockwise, about its own top-left corner (x, y); an ellipse about its centre.
"""

import math
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_json
from lookdown.formats.labels.sheet import Sheet, stated_size, turned

LABEL_KEYS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")


def read(path: Path) -> list[Sheet]:
    tasks = load_json(path, limits.COLLECTION_BYTES)
    sheets = []
    with Place(path, 'export the project as "JSON" (not JSON-MIN): tasks with data and annotations') as place:
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            place.at = f"task {number}"
            data = task["data"]
            address = data.get("image") or next((value for value in data.values() if isinstance(value, str)), "")
            image = unquote(address.rpartition("?d=")[2].partition("?")[0])
            done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
            if not done:  # nobody looked at it, so it is no background
                sheets.append(Sheet(path, image, labelled=False))
                continue
            sheets.append(sheet := Sheet(path, image))
            if len(done) > 1:
                sheet.remarks.append("Tasks with several annotations; the ground truth, else the last, was read")
            regions = next((one for one in done if one.get("ground_truth")), done[-1])["result"]
            names = {region.get("id"): name for region in regions if (name := _name(region))}
            for region in regions:
                # A separate <Labels> control repeats the region, under its id, to name it.
                if region.get("type") not in ("labels", "relation", "choices", "textarea", "rating", "number"):
                    _add(sheet, _name(region) or names.get(region.get("id")), region)
    return sheets


def _name(region: dict[str, Any]) -> str | None:
    value = region.get("value", {})
    return next((value[key][0] for key in LABEL_KEYS if value.get(key)), None)


def _add(sheet: Sheet, name: str | None, region: dict[str, Any]) -> None:
    value, kind = region["value"], region["type"].strip().lower().removesuffix("labels")
    if kind not in ("rectangle", "polygon", "ellipse") or not name:
        sheet.remarks.append(f"Skipped {kind[:40]} regions with no outline or no label")
        return
    sheet.size = sheet.unit = stated_size(region["original_width"], region["original_height"])
    if sheet.size is None:
        raise ValueError("original_width or original_height is no size")
    across, down = sheet.size[0] / 100, sheet.size[1] / 100
    if kind == "polygon":
        sheet.add(name, [number for x, y in value["points"] for number in (x * across, y * down)])
        return
    x, y, angle = value["x"] * across, value["y"] * down, math.radians(value.get("rotation") or 0)
    if kind == "ellipse":
        w, h = 2 * value["radiusX"] * across, 2 * value["radiusY"] * down
    else:
        w, h = value["width"] * across, value["height"] * down
        cos, sin = math.cos(angle), math.sin(angle)
        x, y = x + (w * cos - h * sin) / 2, y + (w * sin + h * cos) / 2
    sheet.add(name, turned(x, y, w, h, angle), oriented=angle != 0)
