"""COCO JSON. A polygon or mask gives the oriented box, and `bbox` (x, y, width, height) the horizontal one."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_json
from lookdown.formats.labels.masks import run_corners, unpack
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet, stated_size


def read(path: Path) -> list[Sheet]:
    document = load_json(path, limits.COLLECTION_BYTES)
    with Place(path, "COCO has lists of images, categories and annotations that refer to them by id") as place:
        names = {
            key: "" if entry["name"] is None else str(entry["name"])
            for key, entry in _by_id(document["categories"], "categories").items()
        }
        declared = tuple(names.values())
        sheets = {}
        for key, image in _by_id(document["images"], "images").items():
            place.at = f"image {key}"
            size = stated_size(image.get("width"), image.get("height"))
            sheets[key] = Sheet(path, image["file_name"].strip(), size, declared=declared)
        place.at, outlined, boxed = "", False, []
        for number, annotation in enumerate(document["annotations"], 1):
            place.at = f"annotation {number}"
            owner, category = str(annotation["image_id"]), str(annotation["category_id"])
            if owner not in sheets or category not in names:
                raise ValueError(
                    f"image {owner} is not listed" if category in names else f"no category has id {category}"
                )
            _add(sheets[owner], names[category], annotation)
            if annotation.get("segmentation"):
                outlined = True
            elif annotation.get("bbox") and "attributes" not in annotation:
                boxed.append(sheets[owner])
    for sheet in boxed if outlined else ():
        sheet.remarks.append("Objects with no outline, unlike others, and so with an upright box")
    return list(sheets.values())


def _by_id(entries: list[dict[str, Any]], what: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for entry in entries:
        if found.setdefault(str(entry["id"]), entry) != entry:
            raise ValueError(f"two {what} have the id {entry['id']}")
    return found


def _add(sheet: Sheet, name: str, annotation: dict[str, Any]) -> None:
    difficult = any(annotation.get(flag) in (1, "1") for flag in ("iscrowd", "ignore", "difficult"))
    shape, box = annotation.get("segmentation") or [], list(map(float, annotation.get("bbox") or ()))
    if isinstance(shape, dict):
        counts = unpack(shape["counts"]) if isinstance(shape["counts"], str) else shape["counts"]
        outline = run_corners(counts, int(shape["size"][0])).ravel().tolist()
    else:
        parts = [shape] if shape and not isinstance(shape[0], list) else shape
        outline = [float(value) for part in parts if len(part) >= 6 for value in part]
    bounds = (box[0], box[1], box[0] + box[2], box[1] + box[3]) if len(box) == 4 else None
    degrees = extras.get("rotation") if isinstance(extras := annotation.get("attributes"), dict) else 0
    if bounds and degrees:  # CVAT keeps a turned box's own sides in bbox
        sheet.add_box(name, bounds, difficult, degrees=float(degrees))
    elif outline:
        sheet.add(name, outline, difficult)
        if bounds:
            sheet.also_upright(bounds)
    elif bounds:
        sheet.add_box(name, bounds, difficult)
    elif box:
        raise ValueError(f"bbox has {len(box)} numbers, and tools disagree on angles: give the corners as segmentation")
    else:
        sheet.remarks.append("Skipped annotations with neither box nor outline")


def write(pages: Iterable[Page], style: Style) -> Iterator[str]:
    """The file in pieces, with only the list of images held in memory."""
    categories = [{"supercategory": "", "id": i, "name": name} for i, name in enumerate(style.classes, 1)]
    yield f'{{"info": {{}}, "categories": {json.dumps(categories)},\n"annotations": ['
    images: list[dict[str, object]] = []
    count = 0
    for page in pages:
        width, height = page.size or (0, 0)
        images.append({"id": len(images) + 1, "file_name": page.image or page.name, "width": width, "height": height})
        for entry in entries(page, style):
            (x0, y0, x1, y1), x, y = entry.bounds, entry.corners[::2], entry.corners[1::2]
            annotation = {
                "id": (count := count + 1),
                "image_id": len(images),
                "category_id": entry.label + 1,
                "bbox": [x0, y0, round(x1 - x0, 3), round(y1 - y0, 3)],
                "segmentation": [entry.corners] if style.oriented else [],
                "area": round(abs((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])) / 2, 2),
                "iscrowd": 0,
            }
            annotation |= ({"difficult": 1} if entry.difficult else {}) | (
                {"score": entry.score} if style.scores else {}
            )
            yield f"{',' * (count > 1)}\n{json.dumps(annotation)}"
    yield f'\n],\n"images": {json.dumps(images)}}}\n'
