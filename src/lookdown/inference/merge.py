"""From many candidates to one box, and one class, an object."""

from dataclasses import replace

import numpy as np

from lookdown.geometry import Boxes, nms, overlaps

SAME_OBJECT = 0.3
"""Boxes of one class that overlap more than this (IoU) are one object. Moored boats and parked cars overlap less."""
SAME_UPRIGHT = 0.6
"""The same for horizontal boxes, which overlap far more where neighbours lie slanted."""
RIVALS = 0.6
"""Boxes of two classes that overlap more than this are one object. A ship in a harbor overlaps it far less."""
VOTERS = 0.5
"""Candidates that overlap a kept box more than this have a say in its shape."""
RANKING_SCORE = 0.05
"""Up to this threshold, results are a ranking for AP, in which each class answers for itself."""


def suppress(boxes: Boxes, oriented: bool = True) -> Boxes:
    """Keep the best box of each object in each class, by falling score."""
    return boxes[nms(boxes.xywha, boxes.scores, _same(oriented), boxes.labels)] if len(boxes) else boxes


def vote(kept: Boxes, candidates: Boxes) -> Boxes:
    """Each kept box as the mean of its class's candidates on it, itself among them, weighted by score to the fourth."""
    if len(kept) == len(candidates):
        return kept
    box, voter, overlap = overlaps(kept.xywha, candidates.xywha)
    counted = (overlap > VOTERS) & (kept.labels[box] == candidates.labels[voter])
    box, voter = box[counted], voter[counted]
    # A quarter turn with the sides swapped is the same box: each voter takes the form nearest to the kept one.
    votes = candidates.xywha[voter]
    turns = np.round((votes[:, 4] - kept.xywha[box, 4]) / (np.pi / 2))
    votes[:, 4] -= turns * np.pi / 2
    votes[:, 2:4] = np.where(turns[:, None] % 2, votes[:, [3, 2]], votes[:, 2:4])
    weights = candidates.scores[voter] ** 4
    shifts = np.stack([np.bincount(box, weights * shift, len(kept)) for shift in (votes - kept.xywha[box]).T], axis=1)
    return replace(kept, xywha=kept.xywha + shifts / np.bincount(box, weights, len(kept)).clip(1e-300)[:, None])


def settle_rivals(boxes: Boxes) -> Boxes:
    """Keep the best class of each object, whichever branches the classes belong to."""
    return boxes[nms(boxes.xywha, boxes.scores, RIVALS)] if len(np.unique(boxes.labels)) > 1 else boxes


def not_among(boxes: Boxes, known: Boxes, oriented: bool, one_class: bool) -> Boxes:
    """The boxes that show none of the known objects."""
    if not len(boxes) or not len(known):
        return boxes
    ours, theirs, overlap = overlaps(boxes.xywha, known.xywha)
    limit = np.where(boxes.labels[ours] == known.labels[theirs], _same(oriented), RIVALS if one_class else np.inf)
    return boxes[np.delete(np.arange(len(boxes)), ours[overlap > limit])]


def _same(oriented: bool) -> float:
    return SAME_OBJECT if oriented else SAME_UPRIGHT
