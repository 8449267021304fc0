"""The polygons of `--area`."""

from functools import lru_cache
from pathlib import Path

import shapely

from lookdown.errors import LookdownError
from lookdown.files import split_layer
from lookdown.formats.gis.layer import Layer, read_layer
from lookdown.formats.gis.placing import Frame, place


def area_layer(source: str | Path) -> Layer:
    """The file's polygons. It is read once, however many rasters it is laid over."""
    path, _ = split_layer(source)
    status = path.stat() if path.exists() else None
    return _polygons(str(source), status and (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=2)
def _polygons(source: str, version: object) -> Layer:
    layer = read_layer(source)
    flat = shapely.get_dimensions(layer.shapes) != 2
    if flat.any() or not len(flat):
        fault = f"feature {flat.argmax() + 1} is none" if len(flat) else "the file is empty"
        raise LookdownError(f"{layer.path}: --area takes polygons, but {fault}. Draw the ground as polygons.")
    return layer


def read_area(source: str | Path, raster: Frame) -> list[shapely.Geometry]:
    """Each polygon of the file in the raster's pixels, cut to the raster: empty where it lies elsewhere."""
    layer = area_layer(source)
    polygons = [shapely.Polygon()] * len(layer.shapes)
    for index, shape in zip(*place(layer, raster, clip=True), strict=True):
        if shape is not None and shape.area > 0:
            polygons[index] = shape
    return polygons


def area_names(source: str | Path) -> list[str]:
    """A distinct name for each polygon: from the first name or id column that has such, else its number."""
    layer = area_layer(source)
    texts = [column for column, values in layer.columns.items() if values.dtype == object]
    for column in ("name", "label", *texts, "id"):
        if all(names := layer.text(column)) and len(set(names)) == len(names):
            return names
    return [f"{name} ({number})" if name else str(number) for number, name in enumerate(layer.text("name"), 1)]
