"""Average precision by class, and the table that shows it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean

import numpy as np

from lookdown.evaluation.matching import Matching, Outcome, match
from lookdown.formats.dataset import Dataset
from lookdown.geometry import Boxes, Flags
from lookdown.messages import some

THRESHOLDS = tuple(percent / 100 for percent in range(50, 100, 5))
VOC07_RECALLS = np.arange(0, 1.1, 0.1)
"""Written as in the devkit, whose rounding (0.30000000000000004) decides a recall of exactly 0.3."""


@dataclass(frozen=True)
class ClassScore:
    """One class's AP in percent: at IoU 0.5, at 0.75, and averaged over 0.5, 0.55, ... 0.95."""

    ap50: float
    ap75: float
    ap: float
    objects: int
    """Those that count, so no difficult ones."""
    detections: int
    known: bool = True
    """False for a class that only the labels have. Its AP is 0."""


@dataclass(frozen=True)
class Scores:
    """The AP of every class that has objects to find, and the means over them (0 if there are none)."""

    classes: dict[str, ClassScore]
    voc07: bool
    matching: Matching = field(repr=False, compare=False)
    notes: tuple[str, ...] = ()

    @property
    def map50(self) -> float:
        return _mean(self.classes.values()).ap50

    @property
    def map75(self) -> float:
        return _mean(self.classes.values()).ap75

    @property
    def map(self) -> float:
        return _mean(self.classes.values()).ap

    def as_dict(self) -> dict[str, object]:
        """Plain values, ready for JSON."""
        return {
            "map50": self.map50,
            "map75": self.map75,
            "map": self.map,
            "metric": "voc07" if self.voc07 else "all-point",
            "boxes": "oriented" if self.matching.data.oriented else "horizontal",
            "images": len(self.matching.data.images),
            "classes": {name: asdict(entry) for name, entry in self.classes.items()},
            "notes": list(self.notes),
        }

    def __str__(self) -> str:
        rows = list(self.classes.items())
        known = [entry for entry in self.classes.values() if entry.known]
        if 0 < len(known) < len(self.classes):
            rows.append((f"mean of the detector's {len(known)}", _mean(known)))
        rows.append(("mean", _mean(self.classes.values())))
        width = max(len(name) for name in ("class", *dict(rows)))
        lines = [
            "{metric} AP in percent, {boxes} boxes, images: {images:,}".format_map(self.as_dict()),
            f"{'class':{width}}  objects  detections    AP50    AP75  AP50:95",
        ]
        for name, row in rows:
            detections = f"{row.detections:,}" if row.known else "-"
            lines.append(f"{name:{width}}{row.objects:9,}{detections:>12}{row.ap50:8.2f}{row.ap75:8.2f}{row.ap:9.2f}")
        return "\n".join(lines)


def _mean(entries: Iterable[ClassScore]) -> ClassScore:
    rows = [(entry.ap50, entry.ap75, entry.ap, entry.objects, entry.detections) for entry in entries] or [(0,) * 5]
    ap50, ap75, ap, objects, detections = zip(*rows, strict=True)
    return ClassScore(fmean(ap50), fmean(ap75), fmean(ap), sum(objects), sum(detections))


def average_precision(hits: Flags, objects: int, *, voc07: bool = False) -> float:
    """AP in percent, from whether each counted detection is true, by falling score.

    All-point AP is the area under the precision envelope. VOC07 averages the envelope at recalls 0, 0.1, ... 1.
    """
    ranks = np.flatnonzero(hits) + 1  # the envelope only ever touches the curve at a hit
    found = np.arange(1, len(ranks) + 1)
    envelope = np.maximum.accumulate((found / ranks)[::-1])[::-1]
    if voc07:
        return 100 * float(np.append(envelope, 0)[np.searchsorted(found / objects, VOC07_RECALLS)].mean())
    return 100 * float(envelope.sum()) / objects


def score(truth: Dataset, found: Mapping[str, Boxes], classes: Sequence[str], *, voc07: bool = False) -> Scores:
    """Score detections, given by image name and with labels that index `classes`. See `match` for the pairing.

    A class that the detector lacks scores 0 and counts in the means. One without objects to find has no AP.
    """
    matching = match(truth, found, classes, voc07=voc07)
    ranked = [matching.outcomes(threshold)[matching.ranking] for threshold in THRESHOLDS]
    starts = np.searchsorted(matching.found.labels[matching.ranking], np.arange(len(truth.classes) + 1)).tolist()
    entries = {}
    for label, (name, objects) in enumerate(zip(truth.classes, matching.objects.tolist(), strict=True)):
        if objects:
            own = [outcomes[starts[label] : starts[label + 1]] for outcomes in ranked]
            hits = [outcomes[outcomes != Outcome.IGNORED.value] == Outcome.TRUE.value for outcomes in own]
            ap = {iou: average_precision(row, objects, voc07=voc07) for iou, row in zip(THRESHOLDS, hits, strict=True)}
            known = bool(matching.known[label])
            entries[name] = ClassScore(ap[0.5], ap[0.75], fmean(ap.values()), objects, len(own[0]), known)

    notes = list(matching.notes)
    if empty := [name for name in truth.classes if name not in entries]:
        notes.append(f"Not scored, since the labels hold no object that counts: {some(empty)}.")
    if unknown := [name for name, entry in entries.items() if not entry.known]:
        notes.append(f"Scored 0, since the detector has no such class: {some(unknown)}. --classes leaves them out.")
    return Scores(entries, voc07, matching, tuple(notes))
