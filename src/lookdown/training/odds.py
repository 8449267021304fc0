"""How often each object is the centre of a window."""

from collections.abc import Sequence

import numpy as np

from lookdown.geometry import Boxes, Flags, Floats, overlaps
from lookdown.training.sources import Source

BALANCE = 0.85
"""0 draws every object equally often, and 1 every class."""
GAP = 0.25
"""An object is in a crowd if another is nearer than this share of its width."""
FEW = 10
"""Added to the count of each kind, so that a single odd label does not take over its class."""


def object_odds(sources: Sequence[Source], balanced: bool, variety: float) -> Floats:
    """The weight of each object of the sources, in their order.

    Most of a class is of one size and stands alone, while most errors are in the rest. So its share is split among
    its kinds, by octave of length and by crowding: evenly if `variety` is 1, and by their numbers if it is 0.
    """
    boxes = Boxes.concatenate([source.boxes for source in sources])
    lengths = np.concatenate([source.boxes.xywha[:, 2:4].max(1) * source.zoom for source in sources])
    crowded = np.concatenate([_in_a_crowd(source.boxes.xywha) for source in sources])
    kinds = np.column_stack([boxes.labels, np.log2(lengths).round(), crowded])
    _, kind, counts = np.unique(kinds, axis=0, return_inverse=True, return_counts=True)
    weights = (counts[kind] + FEW) ** -float(variety)
    shares = np.bincount(boxes.labels)[boxes.labels] ** (1 - BALANCE * balanced)
    weights *= shares / np.bincount(boxes.labels, weights)[boxes.labels]
    return np.asarray(weights * np.where(boxes.difficult, 1e-9, 1))


def _in_a_crowd(boxes: Floats) -> Flags:
    grown = boxes + 2 * GAP * boxes[:, 2:4].min(1, keepdims=True) * [0, 0, 1, 1, 0]
    return np.bincount(overlaps(grown, boxes)[0], minlength=len(boxes)) > 1
