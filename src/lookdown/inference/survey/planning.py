"""Reading every scene's header before the long work: its scale, its neighbours, and its part of the area."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.imagery.opening import is_gdal_name
from lookdown.inference.cache import code_digest
from lookdown.inference.plan import Plan
from lookdown.inference.runtime import RuntimeName
from lookdown.inference.scale import match_scale, tell_resampling
from lookdown.inference.survey.inputs import Source, name_sources
from lookdown.inference.survey.job import Job, Reading
from lookdown.inference.survey.neighbours import Sheet, find_neighbours
from lookdown.inference.survey.stamp import stamp
from lookdown.inference.windows import MARGIN, Grid
from lookdown.model.file import Model

if TYPE_CHECKING:
    from lookdown.inference.survey.areas import Areas

REMOTE_READERS = 16


@dataclass(frozen=True)
class Options:
    """What `detect` was told, as far as it bears on the objects found."""

    score: float | None = None
    scale: float | None = None
    resolution: float | None = None
    bands: tuple[int, ...] | None = None
    exclusive: bool | None = None
    join: bool = True
    """Whether georeferenced files are parts of one map, on which an object counts once."""
    runtime: RuntimeName | None = None


class _Header(NamedTuple):
    sheet: Sheet
    grid: Grid
    stamp: str | None


def plan_jobs(
    model: Model, sources: Sequence[Source], options: Options, areas: "Areas | None", stamped: bool
) -> tuple[list[Job], dict[str, str]]:
    """A job for each scene that opens, and for each other its name and what is wrong. Keys need `stamped`."""
    spec, reading = model.spec, Reading(model.spec.band_names, options.bands)
    names = name_sources(sources)

    def read_header(name: str, source: Source) -> _Header | LookdownError:
        try:
            with reading.open(source) as raster:
                label = source if isinstance(source, str) else "The array"
                scale = match_scale(spec, label, options.scale, options.resolution or raster.resolution)
                sheet = Sheet(name, source, raster.width, raster.height, raster.georeference, scale)
                grid = Grid.over(*raster.scaled_size(scale), spec)
        except LookdownError as error:
            return error
        return _Header(sheet, grid, stamp(source) if stamped else None)

    with ThreadPoolExecutor(REMOTE_READERS) as pool:
        remote = any(isinstance(source, str) and is_gdal_name(source) for source in sources)
        read = list((pool.map if remote else map)(read_header, names, sources))
    failures = {name: str(error) for name, error in zip(names, read, strict=True) if isinstance(error, LookdownError)}
    headers = [header for header in read if isinstance(header, _Header)]
    if options.scale is None:
        tell_resampling(model.spec, [header.sheet.scale for header in headers])

    sheets, stamps = [header.sheet for header in headers], {header.sheet: header.stamp for header in headers}
    beside = find_neighbours(sheets, spec.longest + MARGIN) if options.join and len(sheets) > 1 else [[]] * len(sheets)
    common = (model.digest, code_digest("model", "inference", "imagery"), options) if stamped else None
    jobs = []
    for (sheet, grid, _), neighbours in zip(headers, beside, strict=True):
        if neighbours:
            grid = grid.reaching(np.array([neighbour.bounds for neighbour in neighbours]))
        files = [(stamps[part], part.scale) for part in (sheet, *(neighbour.sheet for neighbour in neighbours))]
        facts = repr((common, files, [neighbour.bounds for neighbour in neighbours]))
        key = hashlib.sha256(facts.encode()).hexdigest()[:32] if all(known for known, _ in files) else None
        area = areas.within(sheet) if areas else None
        plan = Plan(
            (sheet.width, sheet.height), grid, sheet.scale, spec.oriented, options.score, area, options.exclusive
        )
        jobs.append(Job(sheet, tuple(neighbours), reading, plan, key))
    return jobs, failures
