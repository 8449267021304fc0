"""Which images are in memory.

A photo can only be decoded whole, which is far too slow to do for each window. So where the photos do not all fit,
they take turns: each step draws from a stretch of a shuffled ring of them, and the stretch moves on with the step.
Other rasters that do not fit are read window by window.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookdown.imagery.opening import PHOTO_SUFFIXES
from lookdown.inference.runtime import count_threads
from lookdown.training.sources import Source, Turn

CACHE_BYTES = 2 << 30
LARGEST_CACHED = 256 << 20
FRESH_SHARE = 1 / 128
"""Of the photos in memory, the share that each step replaces."""


def keep_in_memory(sources: Sequence[Source], seed: int = 0, budget: int = CACHE_BYTES) -> None:
    """Decide what is cached, and read now all that stays so, which also finds damaged files before the long work."""
    small = [source for source in sources if source.nbytes <= LARGEST_CACHED]
    photos = [source for source in small if Path(source.path).suffix.lower() in PHOTO_SUFFIXES]
    if (total := sum(photo.nbytes for photo in photos)) > budget > 0:
        budget, place = budget // 2, 0.0
        for index in np.random.default_rng(seed).permutation(len(photos)):
            photos[index].cached, photos[index].turn = True, Turn(place, budget / total)
            place += photos[index].nbytes / total
    for source in [*photos, *sorted(small, key=lambda source: -len(source.boxes))]:
        if not source.cached and source.nbytes <= budget:
            source.cached, budget = True, budget - source.nbytes
    with ThreadPoolExecutor(count_threads()) as pool:
        for _ in pool.map(Source.whole, [source for source in sources if source.cached and not source.turn]):
            pass


class Turns:
    """The photos' turns, for one list of sources."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.place, self.share = np.array([source.turn or Turn(0, 1) for source in sources]).T
        self.any = bool((self.share < 1).any())
        self._present = np.zeros(len(sources), bool)

    def weights(self, step: int) -> NDArray[np.float64]:
        """By how much each source's odds change at this step. Those whose turn is over leave the memory."""
        present = (self.place - step * FRESH_SHARE * self.share) % 1 <= self.share
        if not present.any():
            present[step % len(present)] = True
        for index in np.flatnonzero(self._present & ~present).tolist():
            self.sources[index].forget()
        self._present = present
        return np.asarray(present / self.share)
