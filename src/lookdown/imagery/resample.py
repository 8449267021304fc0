"""Resampling in which a pixel's value depends on its place in the image, never on the window."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry.kernels import kernel
from lookdown.imagery.source import Mask, Span, Values


@dataclass(frozen=True)
class Taps:
    """Along one axis: the stored pixels to read, and for each new pixel the first that it covers and their weights."""

    span: Span
    first: NDArray[np.uint32]
    weights: NDArray[np.float32]


def taps(wanted: Span, step: float, size: int) -> Taps:
    """Area averaging for new pixels `step` stored pixels apart, which for a step under 1 is linear interpolation."""
    width = max(step, 1)
    centres = np.minimum((np.arange(*wanted) + 0.5) * step, size)[:, None]
    count = min(int(np.ceil(width)) + (not float(step).is_integer()), size)
    first = np.clip(np.floor(centres - width / 2), 0, size - count)
    covered = first + np.arange(count)
    weights = (np.minimum(covered + 1, centres + width / 2) - np.maximum(covered, centres - width / 2)).clip(0)
    weights /= weights.sum(axis=1, keepdims=True)
    start = int(first[0, 0])
    return Taps((start, int(first[-1, 0]) + count), (first[:, 0] - start).astype(np.uint32), weights.astype(np.float32))


def resample(pixels: Values, valid: Mask | None, across: Taps, down: Taps) -> tuple[Values, Mask | None]:
    """Resample uint8 (H, W, C) pixels that are 0 where invalid. A new pixel is valid if half of what it covers is."""

    def apply(planes: Values) -> Values:
        result = np.empty((len(down.first), len(across.first), planes.shape[2]), np.uint8)
        rows = np.ascontiguousarray(planes).reshape(len(planes), -1).view()
        rows.flags.writeable = False  # one compiled version for every caller
        _weigh(rows, across.first, across.weights, down.first, down.weights, result)
        return result

    pixels = apply(pixels)
    if valid is None:
        return pixels, None
    share = apply(valid[..., None] * np.uint8(255))[..., 0]
    edge = (share > 0) & (share < 255)
    pixels[edge] = (pixels[edge] * (255 / share[edge, None]) + 0.5).clip(0, 255) * (share[edge, None] >= 128)
    return pixels, share >= 128


@kernel
def _weigh(rows: Values, left: Values, across: Values, top: Values, down: Values, out: Values) -> None:
    # Indices are unsigned, which spares numba's test for negative ones.
    line = np.empty(rows.shape[1], np.float32)
    bands = np.uint64(out.shape[2])
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for y in range(out.shape[0]):
        line[:] = 0.5  # rounds the result, as the weights sum to 1
        for tap in range(down.shape[1]):
            row, weight = rows[top[y] + tap], down[y, tap]
            for index in range(len(line)):
                line[index] += weight * np.float32(row[index])
        for x in range(out.shape[1]):
            if bands == 3:
                red = green = blue = np.float32(0)
                at = left[x] * three
                for tap in range(across.shape[1]):
                    weight = across[x, tap]
                    red += weight * line[at]
                    green += weight * line[at + one]
                    blue += weight * line[at + two]
                    at += three
                out[y, x, 0], out[y, x, 1], out[y, x, 2] = np.int32(red), np.int32(green), np.int32(blue)
            else:
                for band in range(bands):
                    total, at = np.float32(0), left[x] * bands + band
                    for tap in range(across.shape[1]):
                        total += across[x, tap] * line[at]
                        at += bands
                    out[y, x, band] = np.int32(total)
