"""How the scenes were searched, so that they can be shown as they were seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lookdown.formats.results import SceneResult
from lookdown.geometry import Floats
from lookdown.imagery import Raster, open_raster
from lookdown.inference.survey.inputs import Source, name_sources
from lookdown.inference.windows import Rect

AREA_MARGIN = 128
"""Pixels shown around an area, for the objects on its edge."""


@dataclass(frozen=True)
class Search:
    thresholds: tuple[float, ...]
    """The model's own, by class."""
    score: float | None = None
    """The threshold used in their place."""
    bands: tuple[int, ...] | None = None
    area: str | Path | None = None
    joined: bool = True
    """Whether an object on two scenes was reported for the first alone."""
    arrays: Mapping[str, Source] = field(default_factory=dict)
    """The scenes that are no files, by name."""

    def open(self, scene: SceneResult) -> Raster:
        return open_raster(self.arrays.get(scene.name, scene.source), bands=self.bands)

    def ground(self, scene: SceneResult) -> tuple[Rect | None, list[Floats]]:
        """The part of a scene to show (None if the area misses it), and the area's rings (N, 2) in its pixels."""
        if self.area is None:
            return (0, 0, scene.width, scene.height), []
        import shapely

        from lookdown.formats.gis import read_area

        rings = [
            shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(read_area(self.area, scene)))
        ]
        if not rings:
            return None, []
        points = np.concatenate(rings)
        bounds = np.array([points.min(axis=0) - AREA_MARGIN, points.max(axis=0) + AREA_MARGIN])
        x0, y0, x1, y1 = bounds.clip(0, (scene.width, scene.height)).astype(int).ravel().tolist()
        return (x0, y0, x1, y1), rings


def arrays_by_name(sources: Sequence[Source]) -> dict[str, Source]:
    if all(isinstance(source, str) for source in sources):
        return {}
    return {name: one for name, one in zip(name_sources(sources), sources, strict=True) if not isinstance(one, str)}
