"""Choosing the score above which detections are worth reporting."""

import numpy as np

from lookdown.evaluation.matching import Matching, Outcome
from lookdown.model.spec import BranchSpec

CANDIDATES = np.arange(5, 96) / 100
SMOOTHING = 0.05
"""The width, in score, over which F1 is averaged."""
NEAR_BEST = 0.99


def best_threshold(matching: Matching) -> float:
    """The score threshold of best F1 at IoU 0.5, over the classes that both sides have.

    On few objects F1 is a staircase whose top step is luck. So it is smoothed, and the middle of the thresholds that
    come near its best is taken. If nothing was found, the result is the default of a branch.
    """
    outcomes = matching.outcomes()
    true, false = (
        len(scores := np.sort(matching.found.scores[outcomes == outcome])) - scores.searchsorted(CANDIDATES)
        for outcome in (Outcome.TRUE, Outcome.FALSE)
    )
    if not true.any():
        return BranchSpec.threshold
    f1 = 2 * true / (true + false + matching.objects[matching.known].sum())
    weights = np.exp(-0.5 * ((CANDIDATES[:, None] - CANDIDATES) / SMOOTHING) ** 2)
    smooth = weights @ f1 / weights.sum(axis=1)
    good = CANDIDATES[smooth >= NEAR_BEST * smooth.max()]
    return float(good[len(good) // 2])
