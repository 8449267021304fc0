"""GeoJSON: WGS 84, longitude first, for scenes on the map; pixels otherwise."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from lookdown.files import atomic
from lookdown.formats.results.scene import SceneResult, measure, numbers, rings
from lookdown.formats.results.spool import spooled

BEGINNING = '{"type":"FeatureCollection","features":['


def write(scenes: Iterable[SceneResult], out: Path) -> None:
    with atomic(out) as scratch, spooled(scenes, out.parent) as (crs, batches), scratch.open("w", newline="") as file:
        file.write(BEGINNING)
        for index, batch in enumerate(batches):
            file.write("," * bool(index) + ",".join(_features(batch, placed=bool(batch.crs) == bool(crs))))
        file.write("\n]}\n")


def _features(scene: SceneResult, *, placed: bool) -> list[str]:
    """One line of text an object. A template is several times as fast as the json module."""
    measured = measure(scene)
    columns = numbers(scene, measured)
    table = np.column_stack(list(columns.values()))
    geometry = "null"
    if placed:
        point = "[%.9f,%.9f]" if scene.crs else "[%.2f,%.2f]"
        geometry = f'{{"type":"Polygon","coordinates":[[{",".join([point] * 5)}]]}}'
        table = np.hstack([table, rings(measured.corners).reshape(-1, 10)])
    values = ",".join(f'"{name}":%r' for name in columns)
    image = json.dumps(scene.name).replace("%", "%%")
    template = (
        f'\n{{"type":"Feature","properties":{{"class":%s,{values},"units":"{measured.units}","image":{image}}},'
        f'"geometry":{geometry}}}'
    )
    names = [json.dumps(name) for name in scene.classes]
    return [template % (names[i], *row) for i, row in zip(scene.boxes.labels.tolist(), table.tolist(), strict=True)]
