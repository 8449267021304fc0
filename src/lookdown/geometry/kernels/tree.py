"""A packed R-tree over axis-aligned bounds.

It is built by sorting alone (sort-tile-recursive), so it has no cell size to get wrong: tiny and huge boxes may mix,
and a far outlier costs nothing.
"""

import math

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lookdown.geometry.arrays import Floats, Indices
from lookdown.geometry.kernels import inlined, kernel

FAN = 16
"""Children of a node."""
STACK = 32 * FAN
"""More nodes than a search ever has waiting."""


def build_tree(bounds: Floats) -> tuple[Indices, Floats, int]:
    """Index bounds (N, 4). Returns (order, nodes, first leaf); the box at *place* p is `bounds[order[p]]`.

    `nodes[n, :, k]` holds the bounds of child k of node n. Node 0 is the root. In a leaf, child k is the box at place
    (n - first leaf) * FAN + k; above the leaves it is node n * FAN + k + 1. Missing children are NaN.
    """
    order = np.argsort(bounds[:, 0])
    y = bounds[order, 1]
    strip = FAN ** max(2, round(math.log(FAN * len(bounds) + 1, FAN) / 2))  # a whole subtree
    for start in range(0, len(bounds), strip):
        part = slice(start, start + strip)
        order[part] = order[part][y[part].argsort()]
    leaves, first_leaf = max(1, -(-len(bounds) // FAN)), 0
    while first_leaf * (FAN - 1) + 1 < leaves:
        first_leaf = first_leaf * FAN + 1
    nodes = np.full((first_leaf + leaves, 4, FAN), np.nan)
    _pack(bounds, order, nodes, first_leaf)
    return order, nodes, first_leaf


@kernel
def _pack(bounds: Floats, order: Indices, nodes: Floats, first_leaf: int) -> None:
    for place in range(len(order)):
        for side in range(4):
            nodes[first_leaf + place // FAN, side, place % FAN] = bounds[order[place], side]
    for node in range(len(nodes) - 1, 0, -1):
        for axis in range(2):
            low, high = np.nan, np.nan
            for k in range(FAN):
                low, high = np.fmin(low, nodes[node, axis, k]), np.fmax(high, nodes[node, axis + 2, k])
            nodes[(node - 1) // FAN, axis, (node - 1) % FAN] = low
            nodes[(node - 1) // FAN, axis + 2, (node - 1) % FAN] = high


@inlined
def search(
    nodes: Floats, first_leaf: int, query: tuple[float, float, float, float], stack: Indices, out: Indices, count: int
) -> int:
    """Write the places of the boxes that meet `query` into `out` from `count` on; return the new count."""
    x0, y0, x1, y1 = query
    stack[0], waiting = 0, 1
    while waiting:
        waiting -= 1
        n = stack[waiting]
        hits = 0
        for k in range(nodes.shape[2]):  # given FAN itself, LLVM unrolls this instead of vectorising it
            hit = (nodes[n, 0, k] <= x1) & (nodes[n, 1, k] <= y1) & (nodes[n, 2, k] >= x0) & (nodes[n, 3, k] >= y0)
            hits |= hit << k
        while hits:
            child: int = trailing_zeros(hits)  # type: ignore[call-arg]
            hits &= hits - 1
            if n < first_leaf:
                stack[waiting] = n * FAN + child + 1
                waiting += 1
            else:
                out[count] = (n - first_leaf) * FAN + child
                count += 1
    return count


@kernel
def search_all(nodes: Floats, first_leaf: int, queries: Floats) -> tuple[Indices, Indices]:
    """Every (query, place) that meet, by rising query."""
    room = (len(nodes) - first_leaf) * FAN
    stack, count = np.empty(STACK, np.int64), 0
    rows, places = np.empty(2 * room + len(queries), np.int64), np.empty(2 * room + len(queries), np.int64)
    for i in range(len(queries)):
        if count + room > len(places):
            rows, places = _doubled(rows), _doubled(places)
        query = queries[i, 0], queries[i, 1], queries[i, 2], queries[i, 3]
        start, count = count, search(nodes, first_leaf, query, stack, places, count)
        for k in range(start, count):
            rows[k] = i
    return rows[:count], places[:count]


@inlined
def _doubled(values: Indices) -> Indices:
    larger = np.empty(2 * len(values), np.int64)
    for k in range(len(values)):
        larger[k] = values[k]
    return larger
