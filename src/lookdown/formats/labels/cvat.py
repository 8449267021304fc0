"""CVAT for images 1.1. Boxes and ellipses turn by `rotation` degrees, clockwise, about their centre."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_xml
from lookdown.formats.labels.masks import run_corners
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet, stated_size, turned

SIDES = ("xtl", "ytl", "xbr", "ybr")


def read(path: Path) -> list[Sheet]:
    root = load_xml(path, limits.COLLECTION_BYTES)
    if root.find("track") is not None:
        raise LookdownError(f'{path} holds tracks in a video. Export the task as "CVAT for images".')
    declared = tuple(name.text or "" for name in root.iterfind("meta/*/labels/label/name"))
    sheets = []
    with Place(path, "a CVAT image has a name, and shapes with a label and coordinates") as place:
        for image in root.findall("image"):
            size = stated_size(image.get("width"), image.get("height"))
            sheets.append(Sheet(path, image.attrib["name"], size, declared=declared))
            for number, shape in enumerate(image, 1):
                place.at = f"shape {number} of {image.get('name')}"
                _add(sheets[-1], shape)
    return sheets


def _add(sheet: Sheet, shape: Element) -> None:
    values, degrees = shape.attrib, float(shape.get("rotation", 0))
    difficult = any(extra.get("name") == "difficult" and extra.text in ("true", "1") for extra in shape)
    if shape.tag == "box":
        bounds = [float(values[side]) for side in SIDES]
        sheet.add_box(values["label"], bounds, difficult, degrees=degrees)
    elif shape.tag == "ellipse":
        cx, cy, rx, ry = (float(values[key]) for key in ("cx", "cy", "rx", "ry"))
        outline = turned(cx, cy, 2 * rx, 2 * ry, math.radians(degrees))
        sheet.add(values["label"], outline, difficult, oriented=degrees != 0)
    elif shape.tag == "polygon":
        sheet.add(values["label"], list(map(float, values["points"].replace(";", ",").split(","))), difficult)
    elif shape.tag == "mask":  # runs along the rows of its own bounds
        left, top, width = (int(values[key]) for key in ("left", "top", "width"))
        points = run_corners(list(map(int, values["rle"].split(","))), width)[:, ::-1] + (left, top)
        sheet.add(values["label"], points.ravel().tolist(), difficult)
    else:
        sheet.remarks.append(f"Skipped {shape.tag[:40]} shapes, which outline no object")


def write(pages: Iterable[Page], style: Style) -> Iterator[str]:
    """Rectangles as boxes that the tool can turn, other quadrilaterals as polygons."""
    meta = Element("meta")
    labels = SubElement(SubElement(meta, "task"), "labels")
    for name in style.classes:
        SubElement(SubElement(labels, "label"), "name").text = name
    yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n'
    yield tostring(meta, "unicode") + "\n"
    for number, page in enumerate(pages):
        width, height = map(str, page.size or (0, 0))
        image = Element("image", id=str(number), name=page.image or page.name, width=width, height=height)
        for entry in entries(page, style):
            shape = SubElement(image, "box", label=entry.name, occluded="0")
            if style.oriented and entry.rectangle is None:
                points = zip(entry.corners[::2], entry.corners[1::2], strict=True)
                shape.tag, shape.attrib["points"] = "polygon", ";".join(f"{x},{y}" for x, y in points)
            else:
                bounds = entry.bounds
                if style.oriented and entry.rectangle:
                    cx, cy, w, h, angle = entry.rectangle
                    bounds = [cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2]
                    shape.set("rotation", f"{math.degrees(angle) % 360:.5f}")
                shape.attrib.update((side, f"{value:.3f}") for side, value in zip(SIDES, bounds, strict=True))
            if entry.difficult:
                SubElement(shape, "attribute", name="difficult").text = "true"
        indent(image)
        yield tostring(image, "unicode") + "\n"
    yield "</annotations>\n"
