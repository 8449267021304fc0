"""The objects of one scene, and their measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lookdown.geometry import Boxes, Floats
from lookdown.imagery import Georeference
from lookdown.imagery.georeference import metres_between

BATCH = 20_000
NUMBERS = ("score", "length", "width", "orientation", "pixel_x", "pixel_y")


@dataclass(frozen=True)
class SceneResult:
    """What was found in one image."""

    name: str
    """The image's id in result files."""
    source: str
    """Its path or URL."""
    width: int
    height: int
    georeference: Georeference | None
    boxes: Boxes
    """In the image's pixels."""
    classes: Sequence[str]
    """What the boxes' labels index."""

    @property
    def crs(self) -> str | None:
        """None unless the scene has a place on Earth."""
        return self.georeference.crs if self.georeference else None

    def batches(self) -> Iterator["SceneResult"]:
        """The scene's objects, few enough at a time to be formatted in little memory."""
        return (replace(self, boxes=self.boxes[start : start + BATCH]) for start in range(0, len(self.boxes), BATCH))


@dataclass(frozen=True)
class Measured:
    """Objects' sizes and directions, on the ground where the scene is on the map."""

    corners: Floats
    """(N, 4, 2) longitudes and latitudes, grid coordinates or pixels, as `units` says."""
    length: Floats
    width: Floats
    orientation: Floats
    """Of the long side, in degrees clockwise from true north or from the top of the image, in [0, 180)."""
    units: Literal["m", "grid", "px"]


def measure(scene: SceneResult, *, grid: bool = False) -> Measured:
    """Measure in metres where there is a CRS, else in pixels or, if `grid`, in the units of a bare world file."""
    corners = scene.boxes.corners
    units: Literal["m", "grid", "px"]
    if scene.georeference and scene.crs:
        corners, units = scene.georeference.to_lonlat(corners), "m"
        # Within ±180°, but a box on the antimeridian stays in one piece.
        corners[..., 0] -= 360 * np.round(corners[:, :1, 0] / 360)
        corners[..., 0] -= 360 * np.round((corners[..., 0] - corners[:, :1, 0]) / 360)
        sides = metres_between(corners[:, :2], corners[:, 1:3])
    elif scene.georeference and grid:
        corners, units = scene.georeference.to_map(corners), "grid"
        sides = np.diff(corners[:, :3], axis=1)
    else:
        sides, units = np.diff(corners[:, :3], axis=1) * [1, -1], "px"
    lengths = np.hypot(sides[..., 0], sides[..., 1])
    east, north = sides[np.arange(len(sides)), lengths.argmax(axis=1)].T
    orientation = np.degrees(np.arctan2(east, north)).round(2) % 180
    return Measured(corners, lengths.max(axis=1).round(3), lengths.min(axis=1).round(3), orientation.round(2), units)


def rings(corners: Floats) -> Floats:
    """Closed rings (N, 5, 2) that run anticlockwise on a map, as GeoJSON asks."""
    along, across = (corners[:, 1:3] - corners[:, :2]).transpose(1, 2, 0)
    anticlockwise = along[0] * across[1] >= along[1] * across[0]
    return np.where(anticlockwise[:, None, None], corners[:, [0, 1, 2, 3, 0]], corners[:, [0, 3, 2, 1, 0]])


def numbers(scene: SceneResult, measured: Measured) -> dict[str, Floats]:
    """The numeric attributes, in the order that every table has them."""
    x, y = scene.boxes.xywha[:, :2].round(2).T
    values = scene.boxes.scores.round(6), measured.length, measured.width, measured.orientation, x, y
    return dict(zip(NUMBERS, values, strict=True))
