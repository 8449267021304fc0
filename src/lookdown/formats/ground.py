"""The part of an image that counts as labelled, and the boxes on it."""

from dataclasses import replace

import numpy as np
import shapely

from lookdown.geometry import Boxes

REACH = 2
"""The surroundings of a label reach this many median object lengths beyond it."""
LEAST_REACH = 64


def surroundings(boxes: Boxes, width: int, height: int) -> shapely.Geometry:
    """The ground near the boxes, which whoever drew them has seen."""
    reach = max(LEAST_REACH, round(REACH * float(np.median(boxes.xywha[:, 2:4].max(axis=1)))))
    # On a grid, neighbours give the same rectangle and the outline stays simple.
    step, bounds = reach / 4, boxes.bounds
    cells = np.hstack([np.floor((bounds[:, :2] - reach) / step), np.ceil((bounds[:, 2:] + reach) / step)])
    rectangles = (np.unique(cells, axis=0) * step).clip(0, [width, height] * 2)
    return shapely.union_all(shapely.box(*rectangles.T)).simplify(0)


def on_ground(boxes: Boxes, ground: shapely.Geometry) -> Boxes:
    """The boxes that meet the ground. Those centred off it become difficult: neither object nor background."""
    shapely.prepare(ground)
    centred = shapely.intersects_xy(ground, *boxes.xywha[:, :2].T)
    meets = centred.copy()
    meets[~centred] = shapely.intersects(ground, shapely.polygons(boxes[~centred].corners))
    return replace(boxes, difficult=boxes.difficult | ~centred)[meets]
