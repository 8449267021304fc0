"""The part of an image that counts as labelled, and the boxes on it."""

from dataclasses import replace

import numpy as np
import shapely

from lookdown.geometry import Boxes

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
