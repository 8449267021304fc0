"""XML with one file an image: Pascal VOC, its oriented dialects (roLabelImg, DIOR-R, SSDD) and HRSC2016."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from lookdown.formats import limits
from lookdown.formats.labels.load import Place, load_xml
from lookdown.formats.labels.page import Page, Style, entries
from lookdown.formats.labels.sheet import Sheet, stated_size, turned

BOUNDS = ("xmin", "ymin", "xmax", "ymax")
NAMED_CORNERS = tuple(
    f"{axis}_{at}" for at in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"
)
TURNED_BOX = ("cx", "cy", "w", "h", "angle")
HRSC_BOX = ("mbox_cx", "mbox_cy", "mbox_w", "mbox_h", "mbox_ang")


def read(path: Path) -> list[Sheet]:
    root = load_xml(path, limits.IMAGE_LABEL_BYTES)
    size = root.find("size")
    sheet = Sheet(path, (root.findtext("filename") or "").strip())
    if size is not None:
        sheet.size = stated_size(size.findtext("width"), size.findtext("height"))
    with Place(path, "a VOC annotation has objects, each with a name and a bndbox, robndbox or polygon") as place:
        objects = root.findall("object")
        if root.tag != "annotation" or (not objects and any(e.tag.lower() == "object" for e in root.iter())):
            raise ValueError("its elements are not <annotation> with <object> directly inside, in lower case")
        for number, element in enumerate(objects, 1):
            place.at = f"object {number}"
            _add(sheet, element)
    return [sheet]


def _add(sheet: Sheet, element: Element) -> None:
    name, difficult = element.findtext("name") or "", _is_difficult(element)
    upright = element.find("bndbox")
    bounds = _numbers(upright, BOUNDS) if upright is not None and upright.find("xmin") is not None else None
    for tag in ("robndbox", "rotated_bndbox", "polygon"):
        if (shape := element.find(tag)) is not None:
            break
    else:
        shape = None if bounds else upright
    if shape is not None:
        sheet.add(name, _outline(shape), difficult)
        if bounds:
            sheet.also_upright(bounds)
    elif bounds:  # CVAT adds a turned box's angle as an attribute
        extras = element.findall("attributes/attribute") if element.find("attributes") is not None else ()
        degrees = next((_numbers(extra, ["value"])[0] for extra in extras if extra.findtext("name") == "rotation"), 0)
        sheet.add_box(name, bounds, difficult, degrees=degrees)
    else:
        raise ValueError("it has no box")


def _outline(shape: Element) -> Sequence[float]:
    if shape.find("x_left_top") is not None:  # DIOR-R
        return _numbers(shape, NAMED_CORNERS)
    if shape.find("cx") is not None:  # roLabelImg: radians, clockwise, about the centre
        return turned(*_numbers(shape, TURNED_BOX))
    if shape.find("x1") is None:
        raise KeyError("<xmin>" if shape.tag == "bndbox" else "<cx>, <x_left_top> or <x1>")
    values = {child.tag: child.text or "" for child in shape}  # SSDD and Roboflow number the corners
    count = sum(tag[0] == "x" and tag[1:].isdigit() for tag in values)
    first = 0 if "x0" in values else 1
    return [float(values[f"{axis}{index}"]) for index in range(first, first + count) for axis in "xy"]


def read_hrsc(path: Path) -> list[Sheet]:
    """All 31 kinds of ship are one class, as in the benchmark. `Img_Resolution` is a map's zoom, not a pixel's size."""
    root = load_xml(path, limits.IMAGE_LABEL_BYTES)
    size = stated_size(root.findtext("Img_SizeWidth"), root.findtext("Img_SizeHeight"))
    sheet = Sheet(path, size=size, oriented=True)
    with Place(path, f"an HRSC_Object has {', '.join(HRSC_BOX)}") as place:
        for number, element in enumerate(root.iter("HRSC_Object"), 1):
            place.at = f"object {number}"
            sheet.add("ship", turned(*_numbers(element, HRSC_BOX)), _is_difficult(element))
            if element.find("box_xmin") is not None:
                sheet.also_upright(_numbers(element, [f"box_{side}" for side in BOUNDS]))
    return [sheet]


def _is_difficult(element: Element) -> bool:
    return element.findtext("difficult", "").strip().lower() in ("1", "2", "true")


def _numbers(element: Element, tags: Sequence[str]) -> list[float]:
    try:
        return list(map(float, map(element.findtext, tags)))  # type: ignore[arg-type]
    except TypeError:
        raise KeyError(next(f"<{tag}>" for tag in tags if element.find(tag) is None)) from None


def write(page: Page, style: Style) -> str:
    """Upright boxes as Pascal VOC has them, turned ones as roLabelImg does, other quadrilaterals as DIOR-R does."""
    root = _element(None, "annotation", ["filename"], [page.image or page.name])
    _element(root, "size", ("width", "height"), page.size or (0, 0))
    for entry in entries(page, style):
        kind = "robndbox" if style.oriented else "bndbox"
        one = _element(root, "object", ("type", "name", "difficult"), (kind, entry.name, int(entry.difficult)))
        if not style.oriented:
            _element(one, kind, BOUNDS, [int(value) if value.is_integer() else value for value in entry.bounds])
        elif entry.rectangle:
            _element(one, kind, TURNED_BOX, [*entry.rectangle[:4], round(entry.rectangle[4] % math.pi, 7)])
        else:
            _element(one, kind, NAMED_CORNERS, entry.corners)
    indent(root)
    return tostring(root, "unicode") + "\n"


def _element(parent: Element | None, tag: str, tags: Iterable[str], values: Iterable[object]) -> Element:
    element = Element(tag) if parent is None else SubElement(parent, tag)
    for name, value in zip(tags, values, strict=True):
        SubElement(element, name).text = str(value)
    return element
