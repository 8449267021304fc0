"""Telling a label file's format from its first lines."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lookdown.formats.labels import coco, cvat, dota, label_studio, labelme, table, ucas, voc, yolo
from lookdown.formats.labels.load import load_head
from lookdown.formats.labels.sheet import Sheet


@dataclass(frozen=True)
class Format:
    title: str
    read: Callable[[Path], list[Sheet]] | None
    """None for GIS layers, which are read together with their rasters."""
    per_image: bool
    """One file an image, named like it."""


FORMATS = {  # where a folder holds several, the earliest is read
    "dota": Format("DOTA", dota.read, True),
    "ucas-aod": Format("UCAS-AOD", ucas.read, True),
    "hrsc2016": Format("HRSC2016", voc.read_hrsc, True),
    "labelme": Format("labelme", labelme.read, True),
    "yolo": Format("YOLO", yolo.read, True),
    "coco": Format("COCO", coco.read, False),
    "cvat": Format("CVAT", cvat.read, False),
    "label-studio": Format("Label Studio", label_studio.read, False),
    "voc": Format("Pascal VOC", voc.read, True),
    "csv": Format("CSV", table.read, False),
    "gis": Format("GIS", None, False),
}
TEXT_SUFFIXES = (".txt", ".xml", ".json", ".csv", ".tsv")
GIS_SUFFIXES = (
    ".gpkg",
    ".geojson",
    ".shp",
    ".fgb",
    ".kml",
    ".gml",
    ".parquet",
    ".geoparquet",
    ".geojsonl",
    ".geojsons",
)
LABEL_SUFFIXES = frozenset(TEXT_SUFFIXES + GIS_SUFFIXES)
BLANK = "blank"
"""An empty text file, which is background in any of the text formats."""

_XML_ROOT = re.compile(r"<(annotations|annotation|hrsc_image)[\s>/]", re.IGNORECASE)
_XML_FORMATS = {"annotations": "cvat", "annotation": "voc", "hrsc_image": "hrsc2016"}
_JSON_SIGNS = {
    "labelme": r'"(shapes|imagePath|imageData)"\s*:',
    "gis": r'"FeatureCollection"',
    "label-studio": r'"(original_width|completed_by|was_cancelled)"\s*:',
    "coco": r'\A\s*\{.*"(images|annotations)"\s*:\s*\[|"supercategory"',
}


def recognise(path: Path) -> str | None:
    """A key of `FORMATS`, `BLANK`, or None. It is lenient, so that the reader gets to name a file's fault."""
    suffix = path.suffix.lower()
    if suffix not in TEXT_SUFFIXES:
        return "gis" if suffix in GIS_SUFFIXES else None
    head = load_head(path, 2**16 if suffix == ".json" else 2048).replace(b"\0", b"").decode("ascii", "ignore")
    if suffix == ".xml":
        return _XML_FORMATS[root[1].lower()] if (root := _XML_ROOT.search(head)) else None
    if suffix == ".json":
        return next((name for name, sign in _JSON_SIGNS.items() if re.search(sign, head, re.DOTALL)), None)
    if suffix != ".txt":
        return "csv" if table.find_header(head) else None
    if head.startswith(f"{dota.HEADERS[0]}:"):
        return "dota"
    votes = Counter(filter(None, (_line_format(line, path) for line in head.strip().splitlines()[:3])))
    return votes.most_common(1)[0][0] if votes else None if head.strip() else BLANK


def _line_format(line: str, path: Path) -> str | None:
    if line.lower().partition(":")[0].strip() in dota.HEADERS:
        return "dota"
    words = line.replace(",", "." if "." not in line and " " in line.replace(", ", "") else " ").split()
    numeric = [bool(dota.NUMBER.fullmatch(word)) for word in words]
    if sum(numeric) < 4:
        return None
    pixels = any(abs(float(word)) > yolo.FARTHEST for word, ok in zip(words[1:], numeric[1:], strict=True) if ok)
    if pixels and sum(numeric) == ucas.FIELDS and all(numeric[1:]):
        return "ucas-aod"
    if not numeric[0]:
        return None  # such as a line of results, which starts with its image
    numbered_class = pixels and (len(words) == 10 or path.parent.name.lower().startswith("labeltxt"))
    return "dota" if numbered_class or not all(numeric[:-1]) or words[-1][0].isalpha() else "yolo"
