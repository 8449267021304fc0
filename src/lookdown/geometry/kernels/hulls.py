"""Convex hulls, and what is built on them: least rectangles and GIoU."""

import math

import numpy as np

from lookdown.geometry.arrays import Floats, Indices
from lookdown.geometry.kernels import inlined, iou_of, kernel
from lookdown.geometry.kernels.polygons import area, shared_area, turn


@inlined
def _sort(points: Floats) -> None:
    """Shell sort by x, then y, in place: insertion for the usual few points, yet quick on a mask's thousands."""
    gap = len(points)
    while gap > 1:
        gap = gap // 3 if gap > 16 else 1
        for i in range(gap, len(points)):
            x, y, j = points[i, 0], points[i, 1], i
            while j >= gap and (points[j - gap, 0] > x or (points[j - gap, 0] == x and points[j - gap, 1] > y)):
                points[j, 0], points[j, 1] = points[j - gap, 0], points[j - gap, 1]
                j -= gap
            points[j, 0], points[j, 1] = x, y


@inlined
def _hull(points: Floats, room: Floats) -> Floats:
    """Andrew's monotone chain. Sorts the K points in place; the hull is a view of `room`, which has 2K rows."""
    _sort(points)
    count, size, floor = len(points), 0, 2
    for step in range(2 * count - 1):
        k = step if step < count else 2 * count - 2 - step  # out along one side, and back along the other
        if step == count:
            floor = size + 1
        room[size, 0], room[size, 1] = points[k, 0], points[k, 1]
        while size >= floor and turn(room, size - 2, size - 1, size) <= 0:
            size -= 1
            room[size, 0], room[size, 1] = points[k, 0], points[k, 1]
        size += 1
    return room[: size - 1 if size > 1 else size]


@inlined
def _least_box(hull: Floats) -> tuple[float, float, float, float, float]:
    """The canonical box of least area, which has a side along one of the hull's edges."""
    x, y = hull[0, 0], hull[0, 1]
    least, cx, cy, w, h, cos, sin = np.inf, x, y, 0.0, 0.0, 1.0, 0.0
    for i in range(len(hull)):
        dx, dy = hull[i, 0] - hull[i - 1, 0], hull[i, 1] - hull[i - 1, 1]
        length = math.sqrt(dx * dx + dy * dy)
        dx, dy = dx / length, dy / length
        u0 = u1 = v0 = v1 = 0.0
        for k in range(1, len(hull)):
            u, v = (hull[k, 0] - x) * dx + (hull[k, 1] - y) * dy, (hull[k, 1] - y) * dx - (hull[k, 0] - x) * dy
            u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
        if length > 0 and (u1 - u0) * (v1 - v0) < least:
            u, v, w, h, cos, sin = (u0 + u1) / 2, (v0 + v1) / 2, u1 - u0, v1 - v0, dx, dy
            least, cx, cy = w * h, x + (u * dx - v * dy), y + (u * dy + v * dx)
    if h > w:
        w, h, cos, sin = h, w, -sin, cos
    angle = math.atan2(sin, cos)
    period = math.pi / 2 if w - h <= 1e-9 * w else math.pi
    return cx, cy, w, h, angle - period * np.floor(angle / period + 0.5 + 1e-12)


@kernel
def fit_boxes(points: Floats, starts: Indices) -> Floats:
    """The least box around each run `points[starts[n]:starts[n + 1]]`; NaNs for one that is empty or not finite."""
    out, points = np.empty((len(starts) - 1, 5)), points.copy()
    room = np.empty((2 * len(points), 2))
    for n in range(len(out)):
        run, total = points[starts[n] : starts[n + 1]], 0.0
        for k in range(len(run)):
            total += run[k, 0] + run[k, 1]
        sound = len(run) > 0 and math.isfinite(total)
        box = _least_box(_hull(run, room)) if sound else (np.nan, np.nan, np.nan, np.nan, np.nan)
        out[n, 0], out[n, 1], out[n, 2], out[n, 3], out[n, 4] = box
    return out


@kernel
def hull_overlaps(points: Floats, quads: Floats) -> tuple[Floats, Floats]:
    """The IoU and GIoU of each point set's hull with its quad."""
    count = points.shape[1]
    ious, gious = np.empty(len(points)), np.empty(len(points))
    both, room = np.empty((count + 4, 2)), np.empty((2 * count + 8, 2))
    for n in range(len(points)):
        for axis in range(2):
            for k in range(count + 4):
                both[k, axis] = points[n, k, axis] if k < count else quads[n, k - count, axis]
        common, summed = shared_area(_hull(both[:count], room), quads[n])
        filled = (summed - common) / area(_hull(both, room))
        ious[n] = iou_of(common, summed)
        gious[n] = ious[n] - 1 + (min(filled, 1.0) if filled > 0 else 0.0)
    return ious, gious
