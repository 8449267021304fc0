"""COCO JSON. A polygon or mask gives the oriented box, and `bbox` (x, y, width, height) the horizontal one."""

from pathlib import Path
from typing import Any

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_json
from lookdown.formats.labels.masks import run_corners, unpack
from lookdown.formats.labels.sheet import Sheet, stated_size


def read(path: Path) -> list[Sheet]:
    document = load_json(path, limits.COLLECTION_BYTES)
    with Place(path, "COCO has lists of images, categories and annotations that refer to them by id") as place:
        names = {key: str(entry["name"]) for key, entry in _by_id(document["categories"], "categories").items()}
        declared = tuple(names.values())
        sheets = {}
        for key, image in _by_id(document["images"], "images").items():
            place.at = f"image {key}"
            size = stated_size(image.get("width"), image.get("height"))
            sheets[key] = Sheet(path, image["file_name"].strip(), size, declared=declared)
        place.at = ""
        for number, annotation in enumerate(document["annotations"], 1):
            place.at = f"annotation {number}"
            image, category = str(annotation["image_id"]), str(annotation["category_id"])
            if image not in sheets or category not in names:
                raise ValueError(
                    f"image {image} is not listed" if category in names else f"no category has id {category}"
                )
            _add(sheets[image], names[category], annotation)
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
        sheet.remarks.append("annotations with neither a box nor an outline were skipped")
