"""The page that `detect --out result.html` writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lookdown.errors import LookdownError
from lookdown.formats.results import SceneResult
from lookdown.formats.results.scene import measure, numbers
from lookdown.geometry import Boxes, Floats
from lookdown.inference.survey.detections import MOST_HELD
from lookdown.inference.survey.neighbours import Sheet, find_neighbours
from lookdown.inference.windows import Rect
from lookdown.messages import progress, say, some
from lookdown.report.html import write_page
from lookdown.report.picture import class_colour
from lookdown.report.viewer.pieces import Piece, cut_pieces
from lookdown.report.viewer.pyramid import Level, plan_levels
from lookdown.report.viewer.search import Search

MOST_SCENES, MOST_OBJECTS = 1000, MOST_HELD


class _View(NamedTuple):
    """What the page shows of one scene."""

    scene: SceneResult
    """With the objects that it shows for other scenes after its own."""
    owners: list[str]
    """The scene that each of those counts for."""
    window: Rect
    rings: list[Floats]


def write_viewer(found: Iterable[SceneResult], search: Search, failures: Iterable[str], out: Path) -> None:
    """Write one page that needs no other file. `failures` is read once all scenes have come."""
    from bokeh.resources import Resources

    views = list(_views(_gather(found, out), search))
    if not views:
        raise LookdownError(f"No image on the polygons of {search.area} could be read, so {out} is not written.")
    pyramids = plan_levels([(view.window, view.scene.boxes) for view in views])
    if reduced := not all(levels[-1].cells.all() for levels in pyramids):
        say(f"To bound the size of {out}, its imagery is reduced, least at the objects. --area shows a part sharply.")
    first, done = views[0].scene, 0.0
    total = sum(level.pixels for levels in pyramids for level in levels)
    with progress("Drawing") as update:

        def imagery(index: int) -> Iterator[Piece]:
            nonlocal done
            with search.open(views[index].scene) as raster:
                for piece in cut_pieces(raster, views[index].window, pyramids[index]):
                    done += piece.width * piece.height / piece.step**2
                    update(((index + 1) / len(views) + 2 * done / total) / 3, "")  # a third for the first pass
                    yield piece

        write_page(
            out,
            "viewer.html",
            title=first.name if len(views) == 1 else f"{len(views):,} images",
            library=Resources(mode="inline", components=["bokeh", "bokeh-api"], log_level="error").js_raw,
            classes=[{"name": name, "colour": class_colour(label)} for label, name in enumerate(first.classes)],
            lowest=round(min(search.thresholds) if search.score is None else search.score, 2),
            thresholds=sorted({round(threshold, 2) for threshold in search.thresholds}),
            by_default=search.score is None,
            reduced=reduced,
            failures=some(failures, 20),
            scenes=map(_describe, views, pyramids),
            imagery=map(imagery, range(len(views))),
        )


def check_scenes(count: int, out: Path) -> None:
    if count > MOST_SCENES:
        raise LookdownError(
            f"{out} can show {MOST_SCENES:,} images, not {count:,}. Give fewer, or end --out in .gpkg or .geojson."
        )


def _gather(found: Iterable[SceneResult], out: Path) -> list[SceneResult]:
    scenes, objects = [], 0
    for scene in found:
        scenes.append(scene)
        if (objects := objects + len(scene.boxes)) > MOST_OBJECTS:
            raise LookdownError(
                f"{out} can show {MOST_OBJECTS:,} objects, and there are more. Raise --score, give an --area, or end "
                "--out in .gpkg."
            )
    return scenes


def _views(scenes: Sequence[SceneResult], search: Search) -> Iterator[_View]:
    """The scenes that were searched. An object on several is drawn on each, or it would seem to be missed."""
    sheets = {Sheet(one.name, one.source, one.width, one.height, one.georeference, 1): one.boxes for one in scenes}
    beside = find_neighbours(list(sheets), 1) if search.joined else [[]] * len(scenes)
    for scene, sheet, neighbours in zip(scenes, sheets, beside, strict=True):
        window, rings = search.ground(scene)
        if window is None:
            continue
        parts, owners = [scene.boxes], []
        for other in (neighbour.sheet for neighbour in neighbours if len(sheets[neighbour.sheet])):
            boxes = other.boxes_in(sheet, sheets[other])
            bounds = boxes.bounds
            parts.append(boxes[((bounds[:, 2:] > window[:2]) & (bounds[:, :2] < window[2:])).all(axis=1)])
            owners += [other.name] * len(parts[-1])
        yield _View(replace(scene, boxes=Boxes.concatenate(parts)), owners, window, rings)


def _describe(view: _View, levels: Sequence[Level]) -> dict[str, object]:
    """What the script needs of a scene. Its objects are columns."""
    scene = view.scene
    measured, (w, h, angle) = measure(scene, grid=True), scene.boxes.xywha[:, 2:].T
    columns = {"label": scene.boxes.labels, "w": w.round(1), "h": h.round(1), "angle": angle.round(3)}
    if measured.units != "px":
        east, north = measured.corners.mean(axis=1).round(7).T
        columns |= {"east": east, "north": north}
    return {
        "name": scene.name,
        "window": view.window,
        "rings": [ring.round(1).T.tolist() for ring in view.rings],
        "finest_whole_step": min(level.step for level in levels if level.cells.all()),
        "units": measured.units,
        "owners": view.owners,
        **{name: values.tolist() for name, values in (columns | numbers(scene, measured)).items()},
    }
