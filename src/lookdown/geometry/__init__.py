"""Oriented boxes: their container, overlap, suppression and hulls.

A box is (cx, cy, w, h, angle), in pixels and radians. The origin is the top-left corner of the top-left pixel and y
points down. `w` lies along (cos angle, sin angle), so a positive angle turns the box clockwise on screen:

    +---------------> x
    |        0
    |       /  ` .  w
    |      /       ` .
    |     3     c ------1------   c = (cx, cy)
    |       ` .   ` .  / ) angle
    |           ` .   /` .
    v               2  h
    y

The digits are the order of `corners`. This is the only convention; others exist only inside a format's reader and
writer. Any w, h and angle are accepted. A box fitted to points is *canonical*: w >= h and -90° <= angle < 90°, or
-45° <= angle < 45° for a square.

Importing this package costs only NumPy: numba loads when a function first needs a kernel.
"""

from lookdown.geometry.arrays import Flags, Floats, Indices
from lookdown.geometry.boxes import Boxes
from lookdown.geometry.overlap import bounds_pairs, hull_overlap, iou, nms, overlaps, paired_iou, polygon_iou
from lookdown.geometry.rectangles import corners, min_area_boxes, polygon_boxes, transform_points

__all__ = [
    "Boxes",
    "Flags",
    "Floats",
    "Indices",
    "bounds_pairs",
    "corners",
    "hull_overlap",
    "iou",
    "min_area_boxes",
    "nms",
    "overlaps",
    "paired_iou",
    "polygon_boxes",
    "polygon_iou",
    "transform_points",
]
