"""`lookdown explain`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from cyclopts import Parameter
from numpy.typing import NDArray

from lookdown.commands.lists import band_list, name_list
from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.names import class_key
from lookdown.geometry import Boxes
from lookdown.messages import say, some
from lookdown.model.file import Model, as_model
from lookdown.report.suffixes import PICTURE_SUFFIXES

if TYPE_CHECKING:
    from lookdown.imagery import Raster
    from lookdown.report.explanation import Evidence

SUFFIXES = (*PICTURE_SUFFIXES, ".pdf", ".svg")
WINDOW = 1024
"""Model pixels that are examined around the detection; more if it is long."""


@dataclass(frozen=True)
class Explanation:
    path: Path
    name: str
    """The detection's class."""
    box: tuple[float, ...]
    """cx, cy, w, h and angle, in image pixels."""
    evidence: "Evidence" = field(repr=False)
    selections: dict[str, Boxes] = field(repr=False)
    """The cells that ERS and MDS select; empty unless the model was extended."""

    def __str__(self) -> str:
        return f"{self.path}: {self.name} at {self.box[0]:.0f},{self.box[1]:.0f}, score {self.evidence.score:.2f}"


def explain(
    model: ModelArgument,
    image: Annotated[str | Path | NDArray[np.uint8], Parameter(accepts_keys=False, n_tokens=1)],
    out: str | Path,
    *,
    at: str | Sequence[float] | None = None,
    rank: int = 1,
    classes: str | Sequence[str] | None = None,
    score: float | None = None,
    bands: str | Sequence[int] | None = None,
    resolution: float | None = None,
    scale: float | None = None,
    overwrite: bool = False,
) -> Explanation:
    """Draw why a model finds an object: its points, the saliency peaks, and how the score depends on each point.

    For an extended model, the picture also shows the old-class responses that ERS and MDS select.

    Parameters
    ----------
    model
        A model file.
    image
        An image or a raster of any size.
    out
        The picture to write: .png, .jpg, .pdf or .svg.
    at
        Explain the detection nearest to this pixel, given as x,y. Only the ground around it is searched.
    rank
        Which detection: 1 is the best, or with --at the nearest.
    classes
        Choose among detections of these classes, as a,b.
    score
        The least score of a detection. By default the model's own.
    bands
        The bands to give the model, counted from 1, as 3,2,1.
    resolution
        Metres per pixel, in place of what the image says.
    scale
        Model pixels per image pixel. By default the model's own.
    overwrite
        Replace an existing picture.
    """
    detector, path, place = as_model(model), Path(out), _place(at)
    if path.suffix.lower() not in SUFFIXES:
        raise LookdownError(f"{path} names no kind of picture. End it in one of: {', '.join(SUFFIXES)}.")
    if rank < 1 or not 0 <= (score or 0) <= 1:
        raise LookdownError("--rank counts from 1, and --score lies between 0 and 1.")
    check_output(path, overwrite=overwrite, inputs=[p for p in (image, detector.path) if isinstance(p, str | Path)])
    labels, spec = _labels(detector, name_list(classes)), detector.spec

    from lookdown.imagery import open_for
    from lookdown.inference.scale import match_scale
    from lookdown.model.network import Network
    from lookdown.model.points.saliency import saliency_peaks
    from lookdown.report.explanation import Examination
    from lookdown.report.explanation_figure import draw_explanation, save_figure

    with open_for(image, spec.band_names, band_list(bands)) as raster:
        scale = match_scale(spec, raster.name, scale, raster.resolution if resolution is None else resolution)
        found = _choose(detector, raster, scale, score, labels, place, rank)
        box, size = found.xywha[0] * [*[scale] * 4, 1], np.array(raster.scaled_size(scale))
        # The window starts on the detector's grid, so that it has the same sites.
        span = np.minimum(max(WINDOW, 2 * box[2:4].max()), size)
        origin = (np.clip(box[:2] - span / 2, 0, size - span) // spec.stride * spec.stride).astype(int)
        shown = np.minimum(span + spec.stride, size - origin).astype(int)
        x, y, width, height = map(int, (*origin, *(-(-shown // spec.stride) * spec.stride)))
        patch = raster.read(x, y, width, height, scale)

    examination, name = Examination(Network.from_model(detector), patch.pixels), detector.classes[found.labels[0]]
    evidence = examination.evidence(box - (x, y, 0, 0, 0), int(found.labels[0]))
    valid = np.ones((height, width), bool) if patch.valid is None else patch.valid
    extended = len(spec.branches) > 1 or "method" in spec.branches[-1].recipe
    selections = examination.selections(valid) if extended else {}
    if evidence.changes is not None and np.abs(evidence.changes).max() < 1e-5:
        say("No point moves this score, so the maps are flat. That is so with a plain convolution in the class branch.")

    cx, cy, across, down, angle = evidence.box
    shares = saliency_peaks(patch.pixels, evidence.box) * (across, down)
    peaks = shares @ np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) + (cx, cy)
    result = Explanation(path, name, tuple(found.xywha[0].tolist()), evidence, selections)
    title = f"{name[:80]}, score {evidence.score:.2f}, at pixel {result.box[0]:.0f}, {result.box[1]:.0f}"
    save_figure(draw_explanation(patch.pixels[: shown[1], : shown[0]], title, evidence, peaks, selections), path)
    return result


def _place(at: str | Sequence[float] | None) -> tuple[float, float] | None:
    if at is None:
        return None
    try:
        x, y = map(float, at.split(",") if isinstance(at, str) else at)
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise LookdownError(f"--at is {at!r}. Give a pixel of the image as x,y, such as 120,340.")
    return x, y


def _labels(model: Model, names: list[str] | None) -> list[int]:
    known = {class_key(name): label for label, name in enumerate(model.classes)}
    if unknown := [name for name in names or () if class_key(name) not in known]:
        raise LookdownError(f"The model has no class {some(unknown)}. Choose among: {some(model.classes, 100)}.")
    return [known[class_key(name)] for name in names or model.classes]


def _choose(
    model: Model,
    raster: "Raster",
    scale: float,
    score: float | None,
    labels: list[int],
    place: tuple[float, float] | None,
    rank: int,
) -> Boxes:
    """The one detection to explain, in image pixels."""
    import shapely

    from lookdown.inference.runtime import open_runtime
    from lookdown.inference.scene import detect_raster
    from lookdown.inference.windows import TILE

    if place and not (0 <= place[0] <= raster.width and 0 <= place[1] <= raster.height):
        raise LookdownError(
            f"--at lies outside {raster.name}, of {raster.width} × {raster.height} pixels. Give a pixel."
        )
    area = shapely.Point(place).buffer(WINDOW / 2 / scale) if place else None
    # PyTorch is loaded anyway, so only a large search is worth compiling the network for.
    large = area is None and math.prod(raster.scaled_size(scale)) > TILE**2
    found = detect_raster(open_runtime(model, None if large else "torch"), raster, score=score, scale=scale, area=area)
    found = found[np.isin(found.labels, labels)]
    if len(found) < rank:
        raise LookdownError(
            f"The model finds {len(found)} such objects in {raster.name}{' near --at' if place else ''}, so there is "
            f"no number {rank} to explain. Lower --score{' or --rank' if rank > 1 else ''}, or give another image."
        )
    return found[np.argsort(np.hypot(*(found.xywha[:, :2] - place).T))[rank - 1] if place else rank - 1]
