"""One stretch per scene, which renders deeper data as an ordinary 8-bit image would show it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from lookdown.imagery.bands import RGB
from lookdown.imagery.source import Source, Values

_known: dict[Hashable, "Stretch"] = {}


@dataclass(frozen=True)
class Stretch:
    """Per band, the stored values that become 0 and 255."""

    black: tuple[float, ...]
    white: tuple[float, ...]

    def __call__(self, values: Values) -> Values:
        """(H, W, C) values as uint8."""
        # Whole rows against a repeated pattern: NumPy is slow along a last axis of three.
        black = np.tile(np.float32(self.black), values.shape[1])
        gain = np.tile(np.float32(255 / np.subtract(self.white, self.black)), values.shape[1])
        pixels = np.empty(values.shape, np.uint8)
        with np.errstate(invalid="ignore", over="ignore"):  # nodata may be anything
            for top in range(0, len(values), 32):  # few enough rows to stay in the processor's cache
                rows = values[top : top + 32].reshape(-1, len(gain)).astype(np.float32)
                rows -= black
                rows *= gain
                rows += 0.5
                pixels[top : top + 32].reshape(rows.shape)[:] = rows.clip(0, 255, out=rows)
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
    shared = _ends(sample[:, colours])
    black, white = zip(*(shared if i in colours else _ends(sample[:, [i]]) for i in range(len(bands))), strict=True)
    stretch = Stretch(black, white)
    if source.key is not None:
        _known[key] = stretch
    return stretch


def _ends(sample: Values) -> tuple[float, float]:
    """The black and the white point for samples (N, C)."""
    values = sample[(sample > -9999) & (sample != 65535)].astype(np.float64)  # usual fills, often not declared
    if not values.size:
        return 0, 255
    low, high = np.percentile(values, [0.1, 99.9])
    black = low - 0.25 * (high - low)
    if low >= 0:
        black = max(black, 0)
    return (black, high) if high > black else (black - 1, black + 1)
