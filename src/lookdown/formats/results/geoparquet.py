"""GeoParquet 1.1 with WKB geometry, in the rasters' CRS."""

import json
from collections.abc import Iterable
from pathlib import Path

from pyarrow.parquet import ParquetWriter
from rasterio.crs import CRS

from lookdown.files import atomic
from lookdown.formats.results.arrow import SCHEMA, tables
from lookdown.formats.results.scene import SceneResult
from lookdown.formats.results.spool import spooled


def write(scenes: Iterable[SceneResult], out: Path) -> None:
    with atomic(out) as scratch, spooled(scenes, out.parent) as (crs, batches):
        projjson = CRS.from_user_input(crs).to_dict(projjson=True) if crs else None  # null means unknown
        column = {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": projjson, "orientation": "counterclockwise"}
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        with ParquetWriter(scratch, SCHEMA.with_metadata({"geo": json.dumps(geo)}), compression="zstd") as file:
            for table in tables(batches, crs):
                file.write_table(table)
