"""What the heads learn from: one batch's objects. They stay on the host, where assignment runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry import Boxes

IGNORE_STRIDE = 4


class Alarms(NamedTuple):
    """Scored boxes that show no object of their class."""

    boxes: Boxes
    image: NDArray[np.int64]


@dataclass(frozen=True)
class Targets:
    boxes: Boxes
    """In the pixels of their crops. Labels index the classes of the branch that learns."""
    image: NDArray[np.int64]
    """(G,): each box's crop."""
    peaks: NDArray[np.float32]
    """(G, K, 2): saliency peaks in pixels, NaN where an object has fewer than K."""
    ignore: NDArray[np.bool_]
    """(B, H / 4, W / 4): where nothing is background: nodata, unlabelled ground, cut and difficult objects."""
    alarms: list[Alarms] = field(default_factory=list)
    """Where a head's loss may leave the false alarms that it raised on this batch."""

    def known(self, strides: Sequence[int]) -> NDArray[np.bool_]:
        """(B * S,): the sites that are not ignored, in the row order of `sites.flatten`."""
        steps = [stride // IGNORE_STRIDE for stride in strides]
        levels = [~self.ignore[:, ::step, ::step].reshape(len(self.ignore), -1) for step in steps]
        return np.concatenate(levels, axis=1).ravel()
