"""`lookdown detect`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lookdown.commands.lists import band_list
from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.results import MAP_FORMATS
from lookdown.imagery import open_raster
from lookdown.inference.merge import RANKING_SCORE
from lookdown.inference.runtime import RuntimeName
from lookdown.inference.scale import check_scale
from lookdown.inference.survey.conduct import conduct
from lookdown.inference.survey.detections import Detections
from lookdown.inference.survey.inputs import Given, find_sources
from lookdown.inference.survey.output import SUBMISSIONS, check_destination
from lookdown.inference.survey.planning import Options
from lookdown.model.file import as_model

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
) -> Detections:
    """Find objects in images or rasters of any size.

    Parameters
    ----------
    model
        The model file.
    images
        Files, folders, patterns, URLs, or .txt lists of them. In Python also arrays (height, width, bands).
    out
        Where the objects go. Its suffix picks the format: .geojson, .gpkg, .parquet, .csv, or .png for a picture.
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
        Replace whatever is at --out. An earlier run's GeoJSON, CSV, DOTA files or picture are replaced without it.
    """
    check_scale(scale, resolution)
    if score is not None and not 0 <= score <= 1:
        raise LookdownError(f"--score lies between 0 and 1, such as 0.4: not {score}.")
    if rivals not in ("best", "all", None):
        raise LookdownError(f"--rivals is best or all, not {rivals!r}.")
    if out is None and (resume or format):
        raise LookdownError(f"{'--resume' if resume else '--format'} needs --out, to say where the results go.")
    model, sources = as_model(model), find_sources(images)
    out = None if out is None else Path(out)
    drawn = out is not None and format is None and out.suffix.lower() in (".png", ".jpg", ".jpeg")
    if out is not None:
        inputs = [given for given in (model.path, area, *images, *sources) if isinstance(given, str | Path)]
        if drawn and len(sources) > 1:
            raise LookdownError(f"{out} can show one image, not {len(sources):,}. Give one, or end --out in .geojson.")
        if drawn:
            from lookdown.report.picture import is_our_picture

            check_output(out, overwrite=overwrite or is_our_picture(out), inputs=inputs)
        else:
            format = check_destination(out, format, overwrite, inputs)
    if score is None and format in SUBMISSIONS:
        score = RANKING_SCORE
    chosen = band_list(bands)
    options = Options(
        score=score,
        scale=scale,
        resolution=resolution,
        bands=None if chosen is None else tuple(chosen),
        exclusive=None if rivals is None else rivals == "best",
        join=not separate and format in (*MAP_FORMATS, None),
        runtime=runtime,
    )
    found = conduct(
        model, sources, options, out=None if drawn else out, format=format, area=area, resume=resume, ray=ray
    )
    if drawn and out:
        from lookdown.report.picture import draw_scene, save_picture

        with open_raster(sources[0], bands=chosen) as raster:
            save_picture(draw_scene(raster, found.boxes, found.classes), out)
        found.out = out
    return found
