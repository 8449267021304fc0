"""What held-out images say of a branch: its score threshold, and how far the labels lie from its boxes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lookdown.evaluation import Outcome, best_threshold, score
from lookdown.formats.dataset import Dataset
from lookdown.geometry import Boxes, Floats
from lookdown.model.spec import BranchSpec

LARGEST_SHIFT = 2.0
"""In model pixels."""
FEWEST_MATCHES = 20
EVEN_TRUST = 15
"""With this many held-out objects, their best threshold counts as much as the usual one."""


@dataclass(frozen=True)
class Calibration:
    threshold: float
    shift: tuple[float, float]
    ap50: dict[str, float]


def calibrate(
    held: Dataset, found: Mapping[str, Boxes], classes: tuple[str, ...], first: int, scales: Mapping[str, float]
) -> Calibration:
    """From a model's detections, of which the labels from `first` on are the branch's. `scales` go by image name."""
    own = {name: boxes[boxes.labels >= first] for name, boxes in found.items()}
    own = {name: replace(boxes, labels=boxes.labels - first) for name, boxes in own.items()}
    scores = score(held, own, classes[first:])
    pairs = scores.matching
    true = pairs.outcomes() == Outcome.TRUE
    scale = np.array([scales[image.name] for image in held.images])[pairs.found_images[true], None]
    misses = (pairs.truth.xywha[pairs.nearest[true], :2] - pairs.found.xywha[true, :2]) * scale
    by_class = {name: result.ap50 for name, result in scores.classes.items()}
    trust = pairs.objects.sum() / (pairs.objects.sum() + EVEN_TRUST)
    threshold = trust * best_threshold(pairs) + (1 - trust) * BranchSpec.threshold
    return Calibration(round(float(threshold), 3), common_shift(misses), by_class)


def common_shift(misses: Floats) -> tuple[float, float]:
    """The median of (N, 2) misses, on each axis where chance does not explain it.

    Labelling tools differ by up to a pixel in where they put the origin. Mirrored and turned crops hide that from the
    network, and on an object ten pixels wide it costs much of the overlap.
    """
    if len(misses) < FEWEST_MATCHES:
        return 0.0, 0.0
    median = np.median(misses, 0)
    error = 1.86 * np.median(np.abs(misses - median), 0) / np.sqrt(len(misses))  # the median's standard error
    x, y = np.where(np.abs(median) > 2.5 * error, median.clip(-LARGEST_SHIFT, LARGEST_SHIFT), 0).round(2).tolist()
    return x, y
