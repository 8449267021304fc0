"""GeoPackage with one layer, `objects`, in the rasters' CRS."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from lookdown.files import atomic
from lookdown.formats.results.arrow import SCHEMA, tables
from lookdown.formats.results.scene import SceneResult
from lookdown.formats.results.spool import spooled


def write(scenes: Iterable[SceneResult], out: Path) -> None:
    with atomic(out) as scratch, spooled(scenes, out.parent) as (crs, batches), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided|.*extension")
        rows = (part for table in tables(batches, crs) for part in table.to_batches())
        try:
            pyogrio.write_arrow(
                pa.RecordBatchReader.from_batches(SCHEMA, rows),
                scratch,
                layer="objects",
                driver="GPKG",
                geometry_name="geometry",
                geometry_type="Polygon",
                crs=crs,
                dataset_options={"VERSION": "1.2"},  # newer ones make older QGIS warn
            )
        except (DataLayerError, DataSourceError, RuntimeError) as error:
            raise OSError(str(error)) from error
