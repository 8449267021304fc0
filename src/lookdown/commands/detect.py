"""`lookdown detect`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lookdown.commands.lists import band_list
from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.inference.merge import RANKING_SCORE
from lookdown.inference.runtime import RuntimeName
from lookdown.inference.scale import check_scale
from lookdown.inference.survey.conduct import conduct
from lookdown.inference.survey.inputs import Given, find_sources
from lookdown.inference.survey.output import SUBMISSIONS
from lookdown.inference.survey.planning import Options
from lookdown.model.file import as_model
from lookdown.report.result import JOINED_FORMATS, Result, check_result
from lookdown.report.viewer.search import Search, arrays_by_name

if TYPE_CHECKING:
    Images = Given | Sequence[Given]
else:
    Images = str  # all that a command line can give


def detect(
    model: ModelArgument,
    *images: Images,
    out: str | Path | None = None,
    format: str | None = None,
    score: float | None = None,
    scale: float | None = None,
    area: str | Path | None = None,
    bands: str | Sequence[int] | None = None,
    resolution: float | None = None,
    resume: bool = False,
    separate: bool = False,
    rivals: Literal["best", "all"] | None = None,
    runtime: RuntimeName | None = None,
    ray: str | None = None,
    overwrite: bool = False,
) -> Result:
    """Find objects in images or rasters of any size.

    Parameters
    ----------
    model
        The model file.
    images
        Files, folders, patterns, URLs, or .txt lists of them. In Python also arrays (height, width, bands).
    out
        Where the objects go. Its suffix picks the format: .geojson, .gpkg, .parquet, .csv, .html for a page to pan
        and zoom, or .png for a picture.
    format
        The format where no suffix says it, such as dota for a folder of Task 1 files, or coco or yolo for labels.
    score
        The lowest score to keep. By default the model's own; for DOTA files, one as low as AP needs.
    scale
        Model pixels per image pixel. By default the model's, corrected for the ground resolution.
    area
        A GIS file of polygons. Only they are searched, and each gets a count.
    bands
        The bands to use, numbered from 1, such as 3,2,1.
    resolution
        Metres per pixel, for images that do not say, or say it wrongly.
    resume
        Skip what an interrupted run with the same model, options and input has finished.
    separate
        Take each file on its own, as for several dates of one place. Otherwise an object on two files counts once.
    rivals
        Of several classes on nearly the same box, keep the best, or all. By default the best, unless --score is
        0.05 or less.
    runtime
        By default torch if there is a GPU, else openvino. openvino-float32 never lowers the precision.
    ray
        The address of a Ray cluster to share the work, or local to start one here.
    overwrite
        Replace whatever is at --out. Without it, only an earlier run's GeoJSON, CSV, DOTA files, page or picture.
    """
    check_scale(scale, resolution)
    if score is not None and not 0 <= score <= 1:
        raise LookdownError(f"--score lies between 0 and 1, such as 0.4: not {score}.")
    if rivals not in ("best", "all", None):
        raise LookdownError(f"--rivals is best or all, not {rivals!r}.")
    if out is None and (resume or format):
        raise LookdownError(f"{'--resume' if resume else '--format'} needs --out, to say where the results go.")
    model, sources = as_model(model), find_sources(images)
    out, write = None if out is None else Path(out), None
    if out is not None:
        inputs = [given for given in (model.path, area, *images, *sources) if isinstance(given, str | Path)]
        format = check_result(out, format, overwrite, inputs, len(sources))
    if score is None and format in SUBMISSIONS:
        score = RANKING_SCORE
    chosen = band_list(bands)
    options = Options(
        score=score,
        scale=scale,
        resolution=resolution,
        bands=None if chosen is None else tuple(chosen),
        exclusive=None if rivals is None else rivals == "best",
        join=not separate and format in (*JOINED_FORMATS, None),
        runtime=runtime,
    )
    search = Search(model.spec.thresholds, score, options.bands, area, options.join, arrays_by_name(sources))
    found = Result(model.classes, out, search=search)
    if out and format:
        write = partial(found.write, out=out, format=format)
    conduct(model, sources, options, found, write=write, area=area, resume=resume, ray=ray)
    return found
