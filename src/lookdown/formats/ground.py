"""The part of an image that counts as labelled, and the boxes on it."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.formats.dataset import LabelledImage
from lookdown.geometry import Boxes
from lookdown.imagery import image_size

REACH = 2
"""The surroundings of a label reach this many median object lengths beyond it."""
LEAST_REACH = 64
MOST_CELLS = 8192


def surroundings(boxes: Boxes, width: int, height: int) -> shapely.Geometry:
    """The ground near the boxes, which whoever drew them has seen."""
    from rasterio.features import shapes
    from rasterio.transform import Affine

    reach = max(LEAST_REACH, round(REACH * float(np.median(boxes.xywha[:, 2:4].max(axis=1)))))
    bounds = np.add(boxes.bounds, [-reach, -reach, reach, reach]).clip(0, [width, height] * 2)
    # Painting cells and tracing them is far faster than a union, and gives a simpler outline.
    x, y = bounds[:, :2].min(axis=0)
    step = max(reach / 4, float((bounds[:, 2:] - [x, y]).max()) / MOST_CELLS)
    spans = (bounds - [x, y, x, y]) / step
    spans = np.hstack([np.floor(spans[:, :2]), np.ceil(spans[:, 2:])]).astype(int)
    cells = np.zeros(spans[:, 2:].max(axis=0)[::-1] + 1, np.uint8)
    for left, top, right, bottom in spans.tolist():
        cells[top:bottom, left:right] = 1
    traced = shapes(cells, mask=cells, transform=Affine(step, 0, x, 0, step, y))
    outlines = ([np.array(ring) for ring in part["coordinates"]] for part, _ in traced)
    parts = [shapely.Polygon(shell, holes) for shell, *holes in outlines]
    ground = shapely.make_valid(shapely.MultiPolygon(parts))
    return ground.intersection(shapely.box(0, 0, width, height))


def on_ground(boxes: Boxes, ground: shapely.Geometry) -> Boxes:
    """The boxes that meet the ground. Those centred off it become difficult: neither object nor background."""
    shapely.prepare(ground)
    centred = shapely.intersects_xy(ground, *boxes.xywha[:, :2].T)
    meets = centred.copy()
    meets[~centred] = shapely.intersects(ground, shapely.polygons(boxes[~centred].corners))
    return replace(boxes, difficult=boxes.difficult | ~centred)[meets]


def ground_of(image: LabelledImage) -> shapely.Geometry:
    """The labelled ground in pixels, also where it is the whole image."""
    return shapely.box(0, 0, *image_size(str(image.path))) if image.area is None else image.area


def blocks(ground: shapely.Geometry, side: float) -> NDArray[np.object_]:
    """The cells that meet the ground, of a grid that divides its bounds evenly."""
    origin, end = np.reshape(ground.bounds, (2, 2))
    step = (end - origin) / np.maximum(np.round((end - origin) / side), 1)
    spans = (shapely.bounds(shapely.get_parts(ground)).reshape(-1, 2, 2) - origin) / step
    cells = [np.mgrid[int(x0) : int(x1) + 1, int(y0) : int(y1) + 1].reshape(2, -1) for (x0, y0), (x1, y1) in spans]
    corners = np.unique(np.hstack(cells), axis=1).T
    squares = shapely.box(*(origin + corners * step).T, *(origin + (corners + 1) * step).T)
    return np.asarray(squares[shapely.area(shapely.intersection(squares, ground)) > 1], object)
