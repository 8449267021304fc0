"""One scene's share of a survey, as plain data that any thread or machine can work from."""

from dataclasses import dataclass
from functools import cached_property

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes
from lookdown.imagery import Raster, open_for
from lookdown.inference.plan import Plan
from lookdown.inference.runtime import Runtime
from lookdown.inference.scene import Scan
from lookdown.inference.survey.inputs import Source
from lookdown.inference.survey.neighbours import Mosaic, Neighbour, Sheet
from lookdown.inference.windows import Rect

Outcome = Boxes | LookdownError
"""A tile's objects, or why it could not be read."""


@dataclass(frozen=True)
class Reading:
    """How files become the model's bands."""

    band_names: tuple[str, ...]
    bands: tuple[int, ...] | None

    def open(self, source: Source) -> Raster:
        return open_for(source, self.band_names, self.bands)


@dataclass(frozen=True, eq=False)
class Job:
    sheet: Sheet
    neighbours: tuple[Neighbour, ...]
    reading: Reading
    plan: Plan
    key: str | None
    """A hash of all that its results depend on; None if a change in its files would go unseen."""

    @property
    def name(self) -> str:
        return self.sheet.name

    @cached_property
    def mosaic(self) -> Mosaic:
        return Mosaic(self.sheet, self.neighbours, self.reading.open)

    def search(self, runtime: Runtime, tile: Rect, alone: bool = False) -> Outcome:
        try:
            return Scan(runtime, self.mosaic, self.plan, alone).search(tile)
        except LookdownError as error:
            return error
