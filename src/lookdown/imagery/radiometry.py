"""One stretch per scene, which renders deeper data as an ordinary 8-bit image would show it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from lookdown.imagery.bands import RGB
from lookdown.imagery.source import Source, Values

DARKEST_MEDIAN, BRIGHTEST_MEDIAN = 75 / 255, 125 / 255
"""Where the median of an ordinary aerial photo lies."""
DARKEST_LONE_MEDIAN = 45 / 255
"""The same for a single band, which is often radar and mostly dark sea."""
LONGEST_TAIL = 32
"""White is at most this many medians, however bright the strongest reflectors are."""

_known: dict[Hashable, "Stretch"] = {}


@dataclass(frozen=True)
class Stretch:
    """Per band, the stored values that become 0 and 255, and the curve between them."""

    black: tuple[float, ...]
    white: tuple[float, ...]
    lift: tuple[float, ...]
    """From 0 for a straight line to 1 for a square root, which is close to a display's gamma."""

    def __call__(self, values: Values) -> Values:
        """(H, W, C) values as uint8."""
        # Whole rows against a repeated pattern: NumPy is slow along a last axis of three.
        terms = np.array([self.black, 255 / np.subtract(self.white, self.black), self.lift], np.float32)
        black, gain, lift = np.tile(terms, values.shape[1])
        pixels = np.empty(values.shape, np.uint8)
        with np.errstate(invalid="ignore", over="ignore"):  # nodata may be anything
            for top in range(0, len(values), 32):  # few enough rows to stay in the processor's cache
                rows = values[top : top + 32].reshape(-1, len(gain)).astype(np.float32)
                rows -= black
                rows *= gain
                rows.clip(0, 255, out=rows)
                if any(self.lift):
                    rows += lift * (np.sqrt(255 * rows) - rows)
                pixels[top : top + 32].reshape(rows.shape)[:] = rows + 0.5
        return pixels


def scene_stretch(source: Source, bands: Sequence[int]) -> Stretch:
    """Fit the scene's stretch. Colours share one, which keeps their balance; any other band has its own."""
    key = source.key, tuple(bands)
    if key in _known:
        return _known[key]
    sample = source.sample(bands)
    names = [source.band_names[band] for band in bands]
    unnamed_colours = len(names) == 3 and all(name.startswith("band") for name in names)
    colours = [index for index, name in enumerate(names) if name in RGB or unnamed_colours]
    shared = _curve(sample[:, colours])
    stretch = Stretch(
        *zip(*(shared if i in colours else _curve(sample[:, [i]]) for i in range(len(bands))), strict=True)
    )
    if source.key is not None:
        _known[key] = stretch
    return stretch


def _curve(sample: Values) -> tuple[float, float, float]:
    """Black, white and lift for samples (N, C)."""
    values = sample.astype(np.float64).ravel()
    values = values[(values > -9999) & (values != 65535) & (values < 1e30)]  # usual fills, often not declared
    if not values.size or (values.min() >= 0 and 64 <= values.max() <= 255 and (values == values.round()).all()):
        return 0, 255, 0  # 8-bit values in a wider type
    low, median, high = np.percentile(values, [0.1, 50, 99.9]).tolist()
    colour = sample.shape[1] > 1
    black = low - (0.1 * (high - low) or abs(low) or 1)
    if low >= 0:
        black = max(black, 0)
    white = max(black + (high - black) * 255 / 245, black + (median - black) / BRIGHTEST_MEDIAN)
    if colour and low > 0:
        # Colours measure light, so calm water stays calm. A lone band may be heat or height, far from its zero.
        black = min(black, 0.6 * median)
        white = max(white, black + 1.3 * median)
    if median <= black:  # mostly zeros, which say nothing of the brightness
        return black, max(white, black + 1e-12), 0
    white = min(white, black + LONGEST_TAIL * (median - black))
    level, darkest = (median - black) / (white - black), DARKEST_MEDIAN if colour else DARKEST_LONE_MEDIAN
    return black, white, float(np.clip((darkest - level) / (level**0.5 - level), 0, 1))
