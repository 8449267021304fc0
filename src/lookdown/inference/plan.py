"""What is to be searched in one scene, and how the tiles' results become the scene's."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from lookdown.geometry import Boxes, Floats
from lookdown.inference.merge import RANKING_SCORE, settle_rivals, suppress
from lookdown.inference.windows import OUTWARD, Grid, Rect

if TYPE_CHECKING:
    import shapely


@dataclass(frozen=True)
class Plan:
    size: tuple[int, int]
    """Width and height in image pixels."""
    grid: Grid
    scale: float
    """Model pixels per image pixel."""
    oriented: bool
    score: float | None = None
    """One threshold in place of the model's."""
    area: "shapely.Geometry | None" = None
    """In image pixels. An object counts if its centre lies in it."""
    exclusive: bool | None = None
    """Whether each object gets one class. By default it does, unless `score` is as low as AP needs."""

    @property
    def one_class(self) -> bool:
        return (self.score is None or self.score > RANKING_SCORE) if self.exclusive is None else self.exclusive

    def tiles(self) -> list[Rect]:
        """The tiles that meet the area, each cut down to its part of it."""
        tiles = list(self.grid.tiles())
        if self.area is None:
            return tiles
        import shapely

        shapely.prepare(self.area)
        squares = shapely.box(*np.divide(tiles, self.scale).T)
        meets = shapely.intersects(self.area, squares)
        parts = shapely.bounds(shapely.intersection(self.area, squares[meets])) * self.scale
        # A stride to spare for an object on the area's border, whose centre a window may see on either side of it.
        wanted = np.array(tiles)[meets]
        parts = np.clip(parts + OUTWARD * self.grid.stride, wanted[:, [0, 1, 0, 1]], wanted[:, [2, 3, 2, 3]])
        return [self.grid.around(part) for part in parts]

    def merge(self, parts: Iterable[Boxes]) -> Boxes:
        """The tiles' objects as one result, in image pixels, by falling score."""
        found = suppress(Boxes.concatenate(parts), self.oriented)
        if self.one_class:
            found = settle_rivals(found)
        found = Boxes(found.xywha / [*[self.scale] * 4, 1], found.labels, found.scores)
        if self.area is None:
            return found
        import shapely

        return found[shapely.intersects_xy(self.area, *self.centres(found).T)]

    def centres(self, boxes: Boxes) -> Floats:
        """Where the objects count. One centred just beyond the scene counts on its edge, where an area may end too."""
        return np.asarray(boxes.xywha[:, :2].clip(0.5, np.subtract(self.size, 0.5)))
