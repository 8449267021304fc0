"""Run-length masks, reduced to the points that decide their box without ever being expanded."""

import numpy as np
from numpy.typing import NDArray


def run_corners(counts: list[int], length: int) -> NDArray[np.float64]:
    """The corners (line, place in the line) of a mask's convex hull.

    `counts` are alternate runs of background and object, along lines of `length` pixels.
    """
    import cv2

    if length < 1 or min(counts, default=0) < 0:
        raise ValueError("a mask has a negative run or no size")
    ends = np.cumsum(np.array(counts, dtype=np.int64))
    first, last = ends[:-1:2], ends[1::2] - 1
    (a, start), (b, stop) = np.divmod(first[last >= first], length), np.divmod(last[last >= first], length)
    wraps = b > a  # such a run reaches the end of all its lines but the last, and the start of all but the first
    end, zero = np.full(wraps.sum(), length - 1), np.zeros(wraps.sum())
    lines = np.concatenate([a, b, a[wraps], b[wraps] - 1, a[wraps] + 1, b[wraps]])
    pixels = np.stack([lines, np.concatenate([start, stop, end, end, zero, zero])], axis=1)
    corners = np.concatenate([pixels + corner for corner in ((0, 0), (1, 0), (1, 1), (0, 1))], dtype=np.float32)
    return cv2.convexHull(corners).reshape(-1, 2).astype(float) if len(corners) else np.empty((0, 2))


def unpack(text: str) -> list[int]:
    """Run lengths from COCO's string: signed groups of five bits, from the fourth on relative to the last but one."""
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        value, shift = value | (code & 31) << shift, shift + 5
        if shift > 60:
            raise ValueError("a mask's counts are damaged")
        if not code & 32:
            counts.append(value - ((code & 16) << (shift - 4)) + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
