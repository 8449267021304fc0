"""What a detector gets wrong at its score thresholds, and the likely cause of each mistake."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from lookdown.evaluation import Matching, Outcome
from lookdown.evaluation.matching import rows_of
from lookdown.geometry import Flags, Floats, Indices, overlaps

MATCH_IOU, NEAR_IOU = 0.5, 0.1
BACKGROUND = -1
"""In place of a label, an object or a detection: there is none."""


class Cause(IntEnum):
    """Where several fit, the first one is taken."""

    DUPLICATE = 0
    """A further detection of an object that was found."""
    WRONG_CLASS = 1
    """A false detection matches an object of another class."""
    LOW_SCORE = 2
    """The detection that matches an object is below the threshold."""
    POOR_FIT = 3
    """A detection overlaps an object of its class by over `NEAR_IOU`, but does not match it."""
    BACKGROUND = 4
    """Any other false alarm."""
    NOT_SEEN = 5
    """Any other miss."""

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, eq=False)
class Mistakes:
    """N mistakes of one kind, the worst first. All fields are (N,)."""

    objects: Indices
    """Into the matching's `truth`, or `BACKGROUND`."""
    detections: Indices
    """Into the matching's `found`, or `BACKGROUND`."""
    labels: Indices
    """Of the missed object, or of the false detection."""
    images: Indices
    causes: Indices


@dataclass(frozen=True, eq=False)
class Diagnosis:
    hits: Indices
    """The objects found, by class."""
    misses: Mistakes
    """Those whose match scores lowest, or that have none, come first, and of these the largest."""
    alarms: Mistakes
    """By falling score."""
    confusion: Counter[tuple[int, int]]
    """Counts by (labelled, detected) class. Each detection counts once, and each miss that has no wrong class."""


def diagnose(matching: Matching, thresholds: Floats) -> Diagnosis:
    """Sort out the detections that reach their class's threshold. What AP ignores is ignored here too."""
    truth, found, outcomes = matching.truth, matching.found, matching.outcomes(MATCH_IOU)
    kept, true = found.scores >= thresholds[found.labels], outcomes == Outcome.TRUE
    false = kept & (outcomes == Outcome.FALSE)

    other, near = _other_class(matching, false), matching.iou > NEAR_IOU
    tests = {Cause.DUPLICATE: matching.iou > MATCH_IOU, Cause.WRONG_CLASS: other != BACKGROUND, Cause.POOR_FIT: near}
    causes = np.select(list(tests.values()), list(tests), Cause.BACKGROUND)
    wrong, poor = (false & (causes == cause) for cause in (Cause.WRONG_CLASS, Cause.POOR_FIT))
    targets = np.where(wrong, other, np.where(near, matching.nearest, BACKGROUND))
    rows = np.flatnonzero(false)
    rows = rows[np.argsort(-found.scores[rows], kind="stable")]
    alarms = Mistakes(targets[rows], rows, found.labels[rows], matching.found_images[rows], causes[rows])

    missed, scores = ~truth.difficult, np.zeros(len(truth))
    missed[targets[true & kept]], scores[targets[true]] = False, found.scores[true]
    culprits, causes = np.full(len(truth), BACKGROUND), np.full(len(truth), Cause.NOT_SEEN)
    for cause, chosen in (Cause.POOR_FIT, poor), (Cause.LOW_SCORE, true), (Cause.WRONG_CLASS, wrong):
        rows = np.flatnonzero(chosen)
        rows = rows[found.scores[rows].argsort()]  # the last one written stays
        culprits[targets[rows]], causes[targets[rows]] = rows, cause
    rows = np.flatnonzero(missed)
    rows = rows[np.lexsort((-truth.xywha[rows, 2:4].prod(axis=1), scores[rows]))]
    misses = Mistakes(rows, culprits[rows], truth.labels[rows], matching.truth_images[rows], causes[rows])

    labelled = np.where(true, found.labels, BACKGROUND)
    labelled[wrong] = truth.labels[targets[wrong]]
    counted = false | (true & kept)
    confusion = Counter(zip(labelled[counted].tolist(), found.labels[counted].tolist(), strict=True))
    confusion.update((label, BACKGROUND) for label in misses.labels[misses.causes != Cause.WRONG_CLASS].tolist())
    return Diagnosis(np.bincount(found.labels[true & kept], minlength=len(thresholds)), misses, alarms, confusion)


def _other_class(matching: Matching, chosen: Flags) -> Indices:
    """For each chosen detection, the object of another class that it matches best, or `BACKGROUND`."""
    truth, found = matching.truth, matching.found
    other = np.full(len(found), BACKGROUND)
    for image in np.unique(matching.found_images[chosen]):
        ours, theirs = rows_of(matching.found_images, image), rows_of(matching.truth_images, image)
        rows = ours.start + np.flatnonzero(chosen[ours])
        i, j, iou = overlaps(found.xywha[rows], truth.xywha[theirs])
        i, j = rows[i], theirs.start + j
        pairs = np.flatnonzero((iou > MATCH_IOU) & (found.labels[i] != truth.labels[j]))
        pairs = pairs[iou[pairs].argsort()]
        other[i[pairs]] = j[pairs]
    return other
