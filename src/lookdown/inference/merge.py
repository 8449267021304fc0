"""From many candidates to one box, and one class, an object."""

import numpy as np

from lookdown.geometry import Boxes, nms, overlaps

SAME_OBJECT = 0.3
"""Boxes of one class that overlap more than this (IoU) are one object. Moored boats and parked cars overlap less."""
RIVALS = 0.7
"""Boxes of two classes that overlap more than this are one object. A ship in a harbor overlaps it far less."""
RANKING_SCORE = 0.05
"""Up to this threshold, results are a ranking for AP, in which each class answers for itself."""


def suppress(boxes: Boxes) -> Boxes:
    """Keep the best box of each object in each class, by falling score."""
    return boxes[nms(boxes.xywha, boxes.scores, SAME_OBJECT, boxes.labels)] if len(boxes) else boxes


def settle_rivals(boxes: Boxes) -> Boxes:
    """Keep the best class of each object, whichever branches the classes belong to."""
    return boxes[nms(boxes.xywha, boxes.scores, RIVALS)] if len(np.unique(boxes.labels)) > 1 else boxes


def not_among(boxes: Boxes, known: Boxes, one_class: bool) -> Boxes:
    """The boxes that show none of the known objects."""
    if not len(boxes) or not len(known):
        return boxes
    ours, theirs, overlap = overlaps(boxes.xywha, known.xywha)
    limit = np.where(boxes.labels[ours] == known.labels[theirs], SAME_OBJECT, RIVALS if one_class else np.inf)
    return boxes[np.delete(np.arange(len(boxes)), ours[overlap > limit])]
