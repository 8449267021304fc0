"""Objects as Arrow tables with WKB geometry, which GeoPackage and GeoParquet are written from."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import shapely

from lookdown.formats.results.scene import BATCH, NUMBERS, SceneResult, measure, numbers, rings
from lookdown.imagery.georeference import WGS84

SCHEMA = pa.schema(
    {
        "class": pa.string(),
        **dict.fromkeys(NUMBERS, pa.float64()),
        "units": pa.string(),
        "image": pa.string(),
        "geometry": pa.binary(),
    }
)


def tables(scenes: Iterable[SceneResult], crs: str | None) -> Iterator[pa.Table]:
    """Tables with geometry in `crs`. Small scenes are joined, as each table costs a transaction or a row group."""
    waiting, rows = [], 0
    for scene in scenes:
        waiting.append(_table(scene, crs))
        if (rows := rows + len(scene.boxes)) >= BATCH:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _table(scene: SceneResult, crs: str | None) -> pa.Table:
    measured, count = measure(scene, grid=crs is None), len(scene.boxes)
    corners = measured.corners
    if scene.georeference and crs not in (None, WGS84):
        corners = scene.georeference.to_map(scene.boxes.corners)
    placed = bool(scene.crs) == bool(crs)
    columns = {
        "class": np.array(scene.classes, object)[scene.boxes.labels],
        **numbers(scene, measured),
        "units": [measured.units] * count,
        "image": [scene.name.encode(errors="replace").decode()] * count,
        "geometry": shapely.to_wkb(shapely.polygons(rings(corners))) if placed else [None] * count,
    }
    return pa.table(columns, SCHEMA)
