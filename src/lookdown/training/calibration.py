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
BLUR = 0.05
"""A centre is uncertain by a pixel, and by this share of the box's side."""
CHANCE = 9.2
"""The χ² of two degrees of freedom that chance passes once in a hundred times."""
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
    boxes = pairs.truth.xywha[pairs.nearest[true]] * scale ** [1, 1, 1, 1, 0]
    misses = boxes[:, :2] - pairs.found.xywha[true, :2] * scale
    by_class = {name: result.ap50 for name, result in scores.classes.items()}
    trust = pairs.objects.sum() / (pairs.objects.sum() + EVEN_TRUST)
    threshold = trust * best_threshold(pairs) + (1 - trust) * BranchSpec.threshold
    return Calibration(round(float(threshold), 3), common_shift(misses, boxes), by_class)


def common_shift(misses: Floats, boxes: Floats) -> tuple[float, float]:
    """What the (N, 2) misses of (N, 5) boxes' centres have in common, unless chance explains it.

    Labelling tools differ by up to a pixel in where they put the origin. Mirrored and turned crops hide that from the
    network, and on an object ten pixels wide it costs much of the overlap. A miss across a narrow box says far more
    of it than one along a long box, so this is a weighted fit to both, with Huber's weights against outliers.
    """
    if len(misses) < FEWEST_MATCHES:
        return 0.0, 0.0
    cos, sin = np.cos(boxes[:, 4]), np.sin(boxes[:, 4])
    axes = np.vstack([np.column_stack([cos, sin]), np.column_stack([-sin, cos])])
    axes /= 1 + BLUR * boxes[:, 2:4].T.reshape(-1, 1)
    seen, shift = (axes * np.tile(misses, (2, 1))).sum(1), np.median(misses, 0)
    for _ in range(5):
        rest = np.abs(seen - axes @ shift) + 1e-6
        spread = 1.48 * np.median(rest)
        weighted = axes.T * np.minimum(1.35 * spread / rest, 1)
        shift = np.linalg.solve(weighted @ axes, weighted @ seen)
    if shift @ weighted @ axes @ shift < CHANCE * spread**2:
        return 0.0, 0.0
    x, y = shift.clip(-LARGEST_SHIFT, LARGEST_SHIFT).round(2).tolist()
    return x, y
