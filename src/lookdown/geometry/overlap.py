"""Exact overlap and suppression. Boxes are (N, 5) arrays in the package's convention.

An IoU always lies in [0, 1]. It is 0 for shapes that only touch, and for any shape without area or not finite.
"""

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.geometry.arrays import Floats, Indices, by_falling, shaped


def iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """The intersection over union (N, M) of every box of `a` (N, 5) with every box of `b` (M, 5)."""
    from lookdown.geometry.kernels.rotated import envelopes, fill_matrix, frames

    first, second = frames(shaped("a", a, None, 5)), frames(shaped("b", b, None, 5))
    matrix = np.zeros((len(first), len(second)))
    fill_matrix(first, envelopes(first), second.T.copy(), envelopes(second).T.copy(), matrix)
    return matrix


def paired_iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """The IoU (N,) of each box of `a` with the box in the same row of `b`."""
    from lookdown.geometry.kernels.rotated import frames, pair_ious

    first = frames(shaped("a", a, None, 5))
    rows = np.arange(len(first))
    return pair_ious(first, frames(shaped("b", b, len(first), 5)), rows, rows)


def overlaps(a: ArrayLike, b: ArrayLike) -> tuple[Indices, Indices, Floats]:
    """The non-zero entries of `iou(a, b)` as (i, j, iou) by rising i, at a cost that follows their number."""
    from lookdown.geometry.kernels.rotated import envelopes, frames, pair_ious

    first, second = frames(shaped("a", a, None, 5)), frames(shaped("b", b, None, 5))
    i, j = bounds_pairs(envelopes(first), envelopes(second))
    values = pair_ious(first, second, i, j)
    real = values > 0
    return i[real], j[real], values[real]


def bounds_pairs(a: ArrayLike, b: ArrayLike) -> tuple[Indices, Indices]:
    """All (i, j), by rising i, for which the bounds a[i] and b[j], each x0, y0, x1, y1, overlap or touch."""
    from lookdown.geometry.kernels.tree import build_tree, search_all

    order, nodes, first_leaf = build_tree(shaped("b", b, None, 4))
    i, places = search_all(nodes, first_leaf, shaped("a", a, None, 4))
    return i, order[places]


def nms(boxes: ArrayLike, scores: ArrayLike, threshold: float, labels: ArrayLike | None = None) -> Indices:
    """Greedy non-maximum suppression: the indices of the boxes kept, by falling score, ties in the order given.

    A box is dropped if its IoU with a kept box before it is above `threshold`, and, given `labels`, theirs are equal.
    """
    from lookdown.geometry.kernels.rotated import envelopes, frames, suppress
    from lookdown.geometry.kernels.tree import build_tree

    if not 0 <= threshold <= 1:
        raise LookdownError(f"`threshold` is an IoU, from 0 to 1, but {threshold} was given.")
    rows = frames(shaped("boxes", boxes, None, 5))
    n = len(rows)
    groups = np.zeros(n, np.int64) if labels is None else shaped("labels", labels, n, dtype=np.int64)
    ranking = by_falling(shaped("scores", scores, n))
    order, nodes, first_leaf = build_tree(envelopes(rows))
    places = np.empty(n, np.int64)
    places[order] = np.arange(n)
    places = places[ranking]
    kept = suppress(rows.take(order, axis=0), groups[order], places, nodes, first_leaf, float(threshold))
    return ranking[kept[places]]


def polygon_iou(a: ArrayLike, b: ArrayLike) -> Floats:
    """The IoU (N,) of paired simple polygons (N, K, 2) and (N, L, 2), convex or not, wound either way."""
    from lookdown.geometry.kernels.polygons import polygon_ious

    first = shaped("a", a, None, None, 2)
    return polygon_ious(first, shaped("b", b, len(first), None, 2))


def hull_overlap(points: ArrayLike, quads: ArrayLike) -> tuple[Floats, Floats]:
    """The IoU and GIoU (N,) of each point set's (N, K, 2) convex hull with its convex quad (N, 4, 2).

    `lookdown.geometry.giou.hull_giou` gives the same values with gradients.
    """
    from lookdown.geometry.kernels.hulls import hull_overlaps

    sets = shaped("points", points, None, None, 2)
    return hull_overlaps(sets, shaped("quads", quads, len(sets), 4, 2))
