"""One vector layer in memory."""

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.files import split_layer
from lookdown.formats import limits
from lookdown.imagery.georeference import WGS84
from lookdown.messages import some

Shapes = NDArray[np.object_]
MOST_FEATURES = 5_000_000
_TEXT_SUFFIXES = (".geojson", ".json", ".geojsonl", ".geojsons", ".kml", ".gml")


@dataclass(frozen=True, eq=False)
class Layer:
    path: Path
    name: str
    crs: str | None
    shapes: Shapes
    """One a feature; None where it has no usable geometry."""
    columns: dict[str, NDArray[Any]]

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def column(self, name: str) -> str | None:
        """The column of that name, in any letter case."""
        matches = [column for column in self.columns if column.strip().casefold() == name.strip().casefold()]
        return name if name in matches else next(iter(matches), None)

    def text(self, name: str) -> list[str]:
        """A column's values as text; "" where a value, or the column, is missing."""
        column = self.column(name)
        return [""] * len(self.shapes) if column is None else [_text(value) for value in self.columns[column].tolist()]

    @cached_property
    def in_pixels(self) -> bool:
        """Whether these are our own results for images that are not on the map. New features may lack the mark."""
        return set(self.text("units")) - {""} == {"px"}

    @cached_property
    def below_axis(self) -> bool:
        """Whether y is negative, as it is for pixels in QGIS, which draws a plain image below the x axis."""
        return bool(len(self.tree) and np.nanmedian(shapely.bounds(self.shapes)[:, 1::2]) < 0)


def _text(value: object) -> str:
    if isinstance(value, float):  # which a column of whole numbers becomes once it has a gap
        return "" if np.isnan(value) else str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value).strip()


def read_layer(source: str | Path) -> Layer:
    """Read the named layer, or the file's only one that may hold polygons."""
    path, name = split_layer(source)
    if not path.exists():
        raise LookdownError(f"{path} does not exist. Check the path.")
    if path.suffix.lower() in _TEXT_SUFFIXES and path.stat().st_size > limits.COLLECTION_BYTES:
        raise LookdownError(
            f"{path} is larger than {limits.COLLECTION_BYTES // limits.MEGABYTE} MB, the limit for a text layer. "
            "Save it as a GeoPackage."
        )
    read = _read_parquet if path.suffix.lower() in (".parquet", ".geoparquet") else _read_ogr
    try:
        name, crs, geometry, columns = read(path, name)
        with np.errstate(invalid="ignore"):
            shapes = shapely.from_wkb(geometry, on_invalid="fix")
    except UnicodeDecodeError as error:
        raise LookdownError(f"{path} holds text that is not UTF-8. Save it with that encoding.") from error
    except (RuntimeError, ValueError, LookupError, TypeError, OSError, shapely.errors.ShapelyError) as error:
        cause = str(error).split("; It might help")[0].rstrip(".")[:300]
        raise LookdownError(f"Cannot read {path} as a GIS layer: {cause}. Correct it, or export it again.") from error
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    if (wild := ~(np.abs(points) < limits.COORDINATE).all(axis=1)).any():
        raise LookdownError(
            f"{path}, feature {owners[wild][0] + 1}: a coordinate is not a finite number below "
            f"{limits.COORDINATE:.0e}. Correct or delete the feature."
        )
    shapes[shapely.is_empty(shapes)] = None
    return Layer(path, name, crs, shapes, columns)


_Read = tuple[str, str | None, Any, dict[str, NDArray[Any]]]


def _read_ogr(path: Path, name: str | None) -> _Read:
    import pyogrio

    with _offline(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # features that GDAL warns of come without geometry, and are counted
        layers = {layer: kind for layer, kind in pyogrio.list_layers(path) if kind}
        names = [layer for layer, kind in layers.items() if "Point" not in kind and "Line" not in kind] or list(layers)
        if not names:
            raise ValueError("it has no geometry")
        if name not in layers and (name is not None or len(names) > 1):
            raise LookdownError(f"{path} has the layers {some(layers, 20)}. Name one, as in {path}:{names[0]}.")
        name = name or names[0]
        meta, _, geometry, values = pyogrio.raw.read(
            path, layer=name, force_2d=True, max_features=MOST_FEATURES + 1, datetime_as_string=True
        )
    _check_count(path, len(geometry))
    if path.suffix.lower() in (".geojson", ".json"):  # GDAL drops a feature of a mistyped `type` without a word
        lost = len(re.findall(rb'"geometry"\s*:\s*\{', path.read_bytes())) - len(geometry)
        if lost > 0:
            raise ValueError(f'{lost} of its geometries are in no "features" entry with "type": "Feature"')
    undefined = not meta["crs"] or meta["crs"].startswith(("LOCAL_CS", "ENGCRS")) or "Undefined" in meta["crs"][:40]
    return name, None if undefined else meta["crs"], geometry, dict(zip(meta["fields"], values, strict=True))


@contextmanager
def _offline() -> Iterator[None]:
    """Keep GDAL from fetching a CRS or schema that a file links to, by a proxy of a kind that does not exist."""
    import pyogrio

    before = {option: pyogrio.get_gdal_config_option(option) for option in ("GDAL_HTTP_PROXY", "GDAL_HTTPS_PROXY")}
    pyogrio.set_gdal_config_options(dict.fromkeys(before, "offline://none"))
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options(before)


def _read_parquet(path: Path, name: str | None) -> _Read:
    from pyarrow.parquet import ParquetFile
    from rasterio.crs import CRS

    with ParquetFile(path) as file:
        _check_count(path, file.metadata.num_rows)
        if b"geo" not in (file.metadata.metadata or {}):
            raise ValueError("it is Parquet without GeoParquet's metadata")
        geo, table = json.loads(file.metadata.metadata[b"geo"]), file.read()
    columns = {column: table[column].to_numpy() for column in table.column_names}
    crs = geo["columns"][geo["primary_column"]].get("crs", WGS84)
    crs = CRS.from_user_input(json.dumps(crs)).to_wkt() if isinstance(crs, dict) else crs
    return path.stem, crs, columns.pop(geo["primary_column"]), columns


def _check_count(path: Path, count: int) -> None:
    if count > MOST_FEATURES:
        raise LookdownError(f"{path} has more than {MOST_FEATURES:,} features. Export those on your imagery.")
