"""Areas and intersections of simple polygons (K, 2), convex or not."""

import numpy as np

from lookdown.geometry.arrays import Floats
from lookdown.geometry.kernels import inlined, iou_of, kernel


@inlined
def turn(points: Floats, a: int, b: int, c: int) -> float:
    """Twice the area of a triangle of three of the points; positive if it runs clockwise on screen."""
    x, y = points[a, 0], points[a, 1]
    return float((points[b, 0] - x) * (points[c, 1] - y) - (points[b, 1] - y) * (points[c, 0] - x))


@inlined
def area(polygon: Floats) -> float:
    twice = 0.0
    for k in range(2, len(polygon)):
        twice += turn(polygon, 0, k - 1, k)
    return abs(twice) / 2


@inlined
def intersection(a: Floats, b: Floats) -> float:
    """The area that two polygons share.

    A polygon is a signed sum of the strips under its edges. Multiplying out two such sums leaves, for each pair of
    edges, half the area between them, signed by their directions in x. Each term is continuous in the corners, so
    shared edges and corners are no special case.
    """
    total = 0.0
    for i in range(len(a)):
        ax, ay, a_end = a[i - 1, 0], a[i - 1, 1], a[i, 0]
        a_slope = (a[i, 1] - ay) / (a_end - ax)
        for j in range(len(b)):
            bx, by, b_end = b[j - 1, 0], b[j - 1, 1], b[j, 0]
            left, right = max(min(ax, a_end), min(bx, b_end)), min(max(ax, a_end), max(bx, b_end))
            b_slope = (b[j, 1] - by) / (b_end - bx)
            first = (ay - by) + (left - ax) * a_slope - (left - bx) * b_slope
            last = (ay - by) + (right - ax) * a_slope - (right - bx) * b_slope
            gaps = abs(first) + abs(last)
            between = (right - left) * (gaps / 2 + min(first * last, 0.0) / gaps)  # less where the edges cross
            between = between if (right > left) & (gaps > 0) else 0.0
            total += between if (a_end > ax) == (b_end > bx) else -between
    return abs(total) / 2


@inlined
def shared_area(a: Floats, b: Floats) -> tuple[float, float]:
    """The intersection, which rounding cannot make larger than either polygon, and the sum of their areas."""
    first, second = area(a), area(b)
    return min(intersection(a, b), first, second), first + second


@kernel
def polygon_ious(a: Floats, b: Floats) -> Floats:
    """The IoU of paired polygons (N, K, 2) and (N, L, 2)."""
    out = np.empty(len(a))
    for n in range(len(a)):
        common, both = shared_area(a[n], b[n])
        out[n] = iou_of(common, both)
    return out


@kernel
def untie(quads: Floats) -> Floats:
    """A copy of quadrilaterals (N, 4, 2) in which any whose sides cross have two corners exchanged."""
    out = quads.copy()
    for n in range(len(quads)):
        quad = quads[n]
        for a, b, c, d in ((0, 1, 2, 3), (1, 2, 3, 0)):
            if turn(quad, a, b, c) * turn(quad, a, b, d) < 0 and turn(quad, c, d, a) * turn(quad, c, d, b) < 0:
                for axis in range(2):
                    out[n, b, axis], out[n, c, axis] = quad[c, axis], quad[b, axis]
    return out
