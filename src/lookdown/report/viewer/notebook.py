"""A result in a notebook: counts and a few small pictures. It has no script, so it shows wherever notebooks do."""

from collections.abc import Sequence
from contextlib import suppress

from lookdown.errors import LookdownError
from lookdown.formats.results import SceneResult
from lookdown.inference.survey.detections import Detections
from lookdown.messages import some
from lookdown.report.html import data_uri, render
from lookdown.report.picture import class_colour, draw_window
from lookdown.report.viewer.search import Search

MOST_PICTURES, MOST_ROWS = 6, 20
LONE_SIDE, SHARED_SIDE = 960, 400


def notebook_html(found: Detections, search: Search) -> str:
    """HTML of about a megabyte at most, whatever the result's size. The scenes with the most objects are drawn."""
    scenes: Sequence[SceneResult] = []
    with suppress(LookdownError):  # too many objects to be held
        scenes = sorted(found.scenes, key=lambda scene: -len(scene.boxes))[:MOST_PICTURES]
    pictures = []
    for scene in scenes:
        with suppress(LookdownError), search.open(scene) as raster:  # its file may have gone since
            if window := search.ground(scene)[0]:
                longest = LONE_SIDE if len(scenes) == 1 else SHARED_SIDE
                drawn = draw_window(raster, window, scene.boxes, scene.classes, longest)
                pictures.append((scene.name, data_uri(drawn, quality=75)))
    present = [(name, count, class_colour(label)) for label, (name, count) in enumerate(found.counts.items()) if count]
    return render(
        "notebook.html",
        objects=len(found),
        searched=found.searched,
        classes=sorted(present, key=lambda row: -row[1]),
        areas=[(name, sum(counts.values())) for name, counts in found.areas.items()],
        most_rows=MOST_ROWS,
        failures=some(found.failures),
        pictures=pictures,
    )
