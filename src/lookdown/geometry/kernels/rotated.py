"""IoU and suppression of rotated rectangles.

In b's own frame b is |x| <= w, |y| <= h. By Green's theorem the area of a within it is the integral of clamp(y) dx
along a's outline, over |x| <= w. That is four closed-form terms. No intersection polygon is built, so shared edges and
corners are no special case, and with no branches many pairs fit one vector instruction.
"""

import math

import numpy as np

from lookdown.geometry.arrays import Flags, Floats, Indices
from lookdown.geometry.kernels import inlined, iou_of, kernel
from lookdown.geometry.kernels.tree import STACK, search

Frame = tuple[float, float, float, float, float, float]
"""A box as cx, cy, w/2, h/2, cos, sin."""

TINY = 1e-150
BLOCK = 64
"""Columns of the IoU matrix that are skipped or computed together."""


@kernel
def frames(xywha: Floats) -> Floats:
    """Boxes (N, 5) as frames (N, 6)."""
    out = np.empty((len(xywha), 6))
    for i in range(len(xywha)):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = xywha[i, 0], xywha[i, 1], xywha[i, 2] / 2, xywha[i, 3] / 2
        out[i, 2], out[i, 3] = abs(out[i, 2]), abs(out[i, 3])
        out[i, 4], out[i, 5] = math.cos(xywha[i, 4]), math.sin(xywha[i, 4])
    return out


@inlined
def _row(rows: Floats, i: int) -> Frame:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4], rows[i, 5]


@inlined
def _envelope(frame: Frame) -> tuple[float, float, float, float]:
    x, y, w, h, cos, sin = frame
    dx, dy = w * abs(cos) + h * abs(sin), w * abs(sin) + h * abs(cos)
    return x - dx, y - dy, x + dx, y + dy


@kernel
def envelopes(rows: Floats) -> Floats:
    """The bounds (N, 4) of frames."""
    out = np.empty((len(rows), 4))
    for i in range(len(rows)):
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = _envelope(_row(rows, i))
    return out


@inlined
def _clamp(value: float, limit: float) -> float:
    value = value if value < limit else limit
    return value if value > -limit else -limit


@inlined
def _edge(x0: float, y0: float, x1: float, slope: float, w: float, h: float) -> float:
    """Twice the integral of clamp(y, ±h) dx along an edge, over |x| <= w."""
    xa, xb = _clamp(x0, w), _clamp(x1, w)
    ya, yb = y0 + (xa - x0) * slope, y0 + (xb - x0) * slope
    ca, cb = _clamp(ya, h), _clamp(yb, h)
    unclamped = abs(cb - ca) / (abs(yb - ya) + TINY)
    return (xb - xa) * (ca + cb + unclamped * ((ya - ca) + (yb - cb)))


@inlined
def _iou(a: Frame, b: Frame) -> float:
    ax, ay, aw, ah, a_cos, a_sin = a
    bx, by, w, h, b_cos, b_sin = b
    x, y = (ax - bx) * b_cos + (ay - by) * b_sin, (ay - by) * b_cos - (ax - bx) * b_sin
    cos, sin = a_cos * b_cos + a_sin * b_sin, a_sin * b_cos - a_cos * b_sin
    ux, uy, vx, vy = aw * cos, aw * sin, -ah * sin, ah * cos
    along, across = sin / (cos if abs(cos) > TINY else 1.0), -cos / (sin if abs(sin) > TINY else 1.0)
    x0, x1, x2, x3 = x - ux - vx, x + ux - vx, x + ux + vx, x - ux + vx
    twice = _edge(x0, y - uy - vy, x1, along, w, h) + _edge(x1, y + uy - vy, x2, across, w, h)
    twice += _edge(x2, y + uy + vy, x3, along, w, h) + _edge(x3, y - uy + vy, x0, across, w, h)
    value = iou_of(-twice / 2, 4 * (aw * ah + w * h))
    return value if aw * ah * w * h > 0 else 0.0


@kernel
def pair_ious(a: Floats, b: Floats, i: Indices, j: Indices) -> Floats:
    """The IoU of frames a[i] and b[j], pair by pair."""
    out = np.empty(len(i))
    for k in range(len(i)):
        out[k] = _iou(_row(a, i[k]), _row(b, j[k]))
    return out


@kernel
def fill_matrix(a: Floats, a_bounds: Floats, b: Floats, b_bounds: Floats, out: Floats) -> None:
    """Write the IoU of all pairs into zeros (N, M). `b` (6, M) and `b_bounds` (4, M) come by column, for SIMD."""
    for i in range(len(a)):
        frame = _row(a, i)
        x0, y0, x1, y1 = a_bounds[i, 0], a_bounds[i, 1], a_bounds[i, 2], a_bounds[i, 3]
        for start in range(0, out.shape[1], BLOCK):
            # numba checks a signed index for being negative, which stops vectorisation.
            block = range(np.uint64(start), np.uint64(min(start + BLOCK, out.shape[1])))
            near = False
            for j in block:
                near |= (b_bounds[0, j] < x1) & (b_bounds[1, j] < y1) & (b_bounds[2, j] > x0) & (b_bounds[3, j] > y0)
            if near:
                for j in block:
                    out[i, j] = _iou(frame, (b[0, j], b[1, j], b[2, j], b[3, j], b[4, j], b[5, j]))


@kernel
def suppress(rows: Floats, labels: Indices, ranking: Indices, nodes: Floats, first_leaf: int, limit: float) -> Flags:
    """Which boxes survive greedy suppression in the order of `ranking`. Everything is indexed by place in the tree.

    Going by rank alone would jump all over memory. But a box's fate is certain once no better, unsettled box clashes
    with it, so a first sweep in the tree's order settles most. The rest then go by rank.
    """
    n = len(rows)
    ranks, stack, near = np.empty(n, np.int64), np.empty(STACK, np.int64), np.empty(n, np.int64)
    for rank in range(n):
        ranks[ranking[rank]] = rank
    kept, settled, postponed = np.zeros(n, np.bool_), np.zeros(n, np.bool_), np.zeros(n, np.bool_)
    for step in range(2 * n):
        i = step if step < n else ranking[step - n]
        if settled[i] or (step < n and postponed[i]):
            continue
        frame, certain = _row(rows, i), True
        count = search(nodes, first_leaf, _envelope(frame), stack, near, 0)
        for k in range(count):
            j = near[k]
            if certain and not settled[j] and ranks[j] < ranks[i] and labels[j] == labels[i]:
                certain = _iou(_row(rows, j), frame) <= limit
        kept[i] = settled[i] = certain
        for k in range(count):
            j = near[k]
            if not settled[j] and ranks[j] > ranks[i] and labels[j] == labels[i]:
                postponed[j] |= not certain  # so that a pile of m boxes is searched about log m times, not m
                settled[j] = certain and _iou(frame, _row(rows, j)) > limit
    return kept
