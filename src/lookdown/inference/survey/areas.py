"""The polygons that a survey is limited to, and the objects in each."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from lookdown.errors import LookdownError
from lookdown.formats.gis import area_names, read_area
from lookdown.geometry import Floats, Indices
from lookdown.inference.survey.neighbours import Sheet
from lookdown.messages import say, some


class Areas:
    """An object counts in each polygon that holds its centre."""

    def __init__(self, path: str | Path, classes: Sequence[str]) -> None:
        self._path, self._classes, self._names = path, classes, area_names(path)
        self._counts = np.zeros((len(self._names), len(classes)), int)
        self._placed: dict[Sheet, dict[int, shapely.Geometry]] = {}

    def within(self, sheet: Sheet) -> shapely.Geometry:
        """All polygons as one, in the sheet's pixels."""
        polygons = read_area(self._path, sheet)
        self._placed[sheet] = {index: polygons[index] for index in np.flatnonzero(~shapely.is_empty(polygons)).tolist()}
        return shapely.union_all(list(self._placed[sheet].values()))

    def check(self) -> None:
        """Once every sheet has been asked about: refuse polygons that all lie elsewhere, and name single ones."""
        if missed := [name for index, name in enumerate(self._names) if index not in self._met]:
            if not self._met:
                raise LookdownError(
                    f"No polygon of {self._path} lies on any of the images. Check that they show the same place, and "
                    "that the file states its CRS. For images that are not on the map, give the polygons in pixels."
                )
            say(f"{self._path}: no image shows the polygons {some(missed)}, so they have no count.")

    def count(self, sheet: Sheet, centres: Floats, labels: Indices) -> None:
        placed = self._placed[sheet]
        if placed and len(labels):
            polygon, found = shapely.STRtree(shapely.points(centres)).query(list(placed.values()), "intersects")
            np.add.at(self._counts, (np.array(list(placed))[polygon], labels[found]), 1)

    @property
    def counts(self) -> dict[str, dict[str, int]]:
        """Objects by polygon and class."""
        return {
            self._names[index]: dict(zip(self._classes, self._counts[index].tolist(), strict=True))
            for index in sorted(self._met)
        }

    @cached_property
    def _met(self) -> set[int]:
        return {index for placed in self._placed.values() for index in placed}
