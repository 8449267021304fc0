"""What the labelled images are like, and the scale, levels and crop size that follow from it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lookdown.errors import LookdownError
from lookdown.formats.classes import keep_classes
from lookdown.formats.dataset import Dataset
from lookdown.geometry import Boxes
from lookdown.imagery import open_for, open_raster
from lookdown.messages import say, some
from lookdown.training.recipe import Preset
from lookdown.training.window import WHOLE

SMALL_OBJECT = 13.0, 23.0
"""The sizes in model pixels (root of the area) that small objects are enlarged to, and reduced to.

Enlarging adds no detail and makes large objects harder, so it stops sooner.
"""
LARGE_OBJECT = 640.0
"""The longest that the scale lets large objects become, unless small ones would then vanish."""
LEAST_OBJECT = 10.0
FINE_OBJECT = 18.0
"""Small objects below this size get a level of stride 4."""
SCALES = np.array([2.0**power * step for power in range(-5, 1) for step in (1, 1.25, 1.5)] + [1.75, 2.0])


@dataclass(frozen=True)
class Survey:
    """A data set whose images were all opened, and whose boxes can all be learnt."""

    data: Dataset
    band_names: tuple[str, ...]
    sizes: dict[str, tuple[int, int]]
    """By image name."""
    resolutions: dict[str, float | None]
    resolution: float | None
    """The typical metres per pixel. Images of another known resolution are resampled to it."""

    def factor(self, name: str) -> float:
        """Pixels at the typical resolution per pixel of this image."""
        own = self.resolutions[name]
        return own / self.resolution if own and self.resolution else 1.0

    def objects(self) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        """The (N, 2) sides of all objects at the typical resolution, and their labels."""
        sides = [image.boxes.xywha[:, 2:4] * self.factor(image.name) for image in self.data.images]
        return np.concatenate(sides), np.concatenate([image.boxes.labels for image in self.data.images])

    def quantiles(self) -> tuple[float, float]:
        """The size of the small objects and the length of the large ones. Each class has the same say."""
        sides, labels = self.objects()
        weights = 1 / np.bincount(labels)[labels]
        small = np.quantile(np.sqrt(sides.prod(1)), 0.1, weights=weights, method="inverted_cdf")
        return float(small), float(np.quantile(sides.max(1), 0.98, weights=weights, method="inverted_cdf"))


def survey(
    data: Dataset, bands: Sequence[int] | None, resolution: float | None, band_names: tuple[str, ...] | None = None
) -> Survey:
    """Open every image, so that a bad one stops the run now. `band_names` are those of a model that exists."""
    sizes, resolutions, kinds = {}, {}, {}
    for image in data.images:
        assert image.path is not None
        with open_raster(image.path, bands=bands) as raster:
            sizes[image.name], resolutions[image.name] = (raster.width, raster.height), resolution or raster.resolution
            kinds[image.path] = raster.band_names
    data = _learnable(data, sizes)
    if band_names is None:
        common = Counter(kinds.values())
        band_names = max(common, key=lambda names: (len(names) > 1, common[names]))
    for path in {names: path for path, names in kinds.items() if names != band_names}.values():
        with open_for(path, band_names, bands):
            pass
    known = [value for value in resolutions.values() if value]
    stated = [image.resolution or 0 for image in data.images]
    # Label files' figures are not at hand in detection, so they count only where they need no resampling.
    if not known and 0 < max(stated) <= 1.25 * min(stated):
        known = stated
    return Survey(data, band_names, sizes, resolutions, float(np.median(known)) if known else None)


def _learnable(data: Dataset, sizes: dict[str, tuple[int, int]]) -> Dataset:
    """Leave out boxes without area or outside their image, and classes without any object."""
    kept, faulty = [], Counter[str]()
    for image in data.images:
        bounds = image.boxes.bounds
        inside = (bounds[:, 2:] > 0).all(1) & (bounds[:, :2] < sizes[image.name]).all(1)
        sound = inside & (image.boxes.xywha[:, 2:4].min(1) >= 0.1)
        kept.append(image.boxes[sound])
        faulty += Counter({image.name: int((~sound).sum())})
    if faulty:
        say(f"Left out {faulty.total()} boxes that have no area or lie outside their image, in {some(faulty)}.")
    everything = Boxes.concatenate(kept)
    if everything.difficult.all():
        raise LookdownError("The labels hold no object to learn from. `lookdown inspect` shows what was read.")
    present = np.unique(everything.labels)
    if absent := [name for label, name in enumerate(data.classes) if label not in present]:
        say(f"Left out classes without any object: {some(absent)}.")
    images = tuple(replace(image, boxes=boxes) for image, boxes in zip(data.images, kept, strict=True))
    return keep_classes(replace(data, images=images), [data.classes[label] for label in present], "The labels")


def choose_scale(found: Survey) -> float:
    """The least magnification at which small objects are still easy to see: everything costs its square."""
    small, large = found.quantiles()
    wanted = max(min(np.clip(small, *SMALL_OBJECT) / small, LARGE_OBJECT / large), LEAST_OBJECT / small)
    return float(SCALES[np.abs(np.log(SCALES / wanted)).argmin()])


def fit_preset(preset: Preset, found: Survey, scale: float) -> Preset:
    """Add a finer or a coarser level where the objects need it, and make the crops large enough to hold them."""
    if not preset.adaptive:
        return preset
    small, large = (scale * value for value in found.quantiles())
    strides = sorted({*preset.pyramid.strides, *[4] * (small < FINE_OBJECT), *[64] * (large > 400)})
    size = max(preset.crops.size, 64 * math.ceil(min(1.2 * large, 1536) / 64))
    if too_long := int((scale * found.objects()[0].max(1) > size * preset.crops.zoom / WHOLE).sum()):
        say(f"{too_long} objects are too long for crops of {size} model pixels, and are not learnt.")
    batch = max(round(preset.crops.batch * (preset.crops.size / size) ** 2), 1)
    return replace(
        preset,
        pyramid=replace(preset.pyramid, strides=tuple(strides)),
        crops=replace(preset.crops, size=size, batch=batch),
    )
