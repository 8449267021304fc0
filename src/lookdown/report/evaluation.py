"""The page that `lookdown evaluate --report` writes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.evaluation import ClassScore, Outcome, Scores
from lookdown.files import check_output
from lookdown.formats.names import class_key
from lookdown.geometry import Flags, Floats
from lookdown.model.spec import BranchSpec
from lookdown.report.gallery import SIDE, close_ups
from lookdown.report.html import is_our_page, write_page
from lookdown.report.mistakes import BACKGROUND, MATCH_IOU, Cause, Diagnosis, diagnose
from lookdown.report.suffixes import PAGE_SUFFIXES

MOST_POINTS, MOST_IN_MATRIX = 400, 120


@dataclass(frozen=True)
class Row:
    """One class. The counts are those at its threshold."""

    label: int
    name: str
    score: ClassScore | None
    """None if it has no object to find."""
    threshold: float | None
    """None if the detector lacks it."""
    hits: int
    misses: int
    alarms: int
    curve: Floats
    """(K, 2) recall and precision, by falling score."""


def check_report(out: Path, overwrite: bool, inputs: Sequence[str | Path]) -> None:
    """Refuse what `write_report` cannot write, or what would replace anything but an earlier report."""
    if out.suffix.lower() not in PAGE_SUFFIXES:
        raise LookdownError(f"--report {out} is no web page's name. End it in .html.")
    check_output(out, overwrite=overwrite or is_our_page(out), inputs=inputs, option="--report")


def write_report(
    out: Path,
    scores: Scores,
    detector: str,
    data: str,
    thresholds: Sequence[BranchSpec] | float,
    bands: Sequence[int] | None = None,
) -> None:
    """Write one page that needs no other file. `thresholds` is a model's branches, or one score for all classes."""
    matching, classes = scores.matching, scores.matching.data.classes
    groups, lowest = _groups(classes, matching.known, thresholds)
    diagnosis = diagnose(matching, lowest)
    rows = _rows(scores, diagnosis, lowest)
    misses, alarms = diagnosis.misses, diagnosis.alarms
    write_page(
        out,
        "evaluation.html",
        detector=detector,
        data=data,
        facts=scores.as_dict(),
        notes=[*matching.data.notes, *scores.notes],
        fitted=isinstance(thresholds, float),
        groups={title: [rows[label] for label in labels] for title, labels in groups.items()},
        rows=rows,
        confusion=diagnosis.confusion,
        in_matrix=_most_confused(diagnosis.confusion, len(classes)),
        background=BACKGROUND,
        side=SIDE,
        misses=close_ups(matching, misses, bands),
        alarms=close_ups(matching, alarms, bands),
        miss_causes=_tally(misses.causes[matching.known[misses.labels]].tolist()),
        alarm_causes=_tally(alarms.causes.tolist()),
    )


def _groups(
    classes: Sequence[str], known: Flags, branches: Sequence[BranchSpec] | float
) -> tuple[dict[str, list[int]], Floats]:
    """The labels under each heading, and each class's threshold."""
    if isinstance(branches, float):
        groups, thresholds = {"The detector's classes": np.flatnonzero(known).tolist()}, np.full(len(classes), branches)
    else:
        labels = {class_key(name): label for label, name in enumerate(classes)}
        later = [f"New classes{f' ({number})' * (len(branches) > 2)}" for number in range(1, len(branches))]
        groups, thresholds = {}, np.ones(len(classes))
        for title, branch in zip(["Old classes" if later else "The model's classes", *later], branches, strict=True):
            groups[title] = [labels[key] for key in map(class_key, branch.classes) if key in labels]
            thresholds[groups[title]] = branch.threshold
    groups["Only in the labels"] = np.flatnonzero(~known).tolist()
    return {title: members for title, members in groups.items() if members}, thresholds


def _rows(scores: Scores, diagnosis: Diagnosis, thresholds: Floats) -> list[Row]:
    matching, classes = scores.matching, scores.matching.data.classes
    outcomes = matching.outcomes(MATCH_IOU)
    ranking = matching.ranking[outcomes[matching.ranking] != Outcome.IGNORED]
    starts = matching.found.labels[ranking].searchsorted(np.arange(1, len(classes)))
    ranked, objects = np.split(outcomes[ranking] == Outcome.TRUE, starts), matching.objects
    misses, alarms = (Counter(kind.labels.tolist()) for kind in (diagnosis.misses, diagnosis.alarms))
    return [
        Row(
            label,
            name,
            scores.classes.get(name),
            thresholds[label] if matching.known[label] else None,
            int(diagnosis.hits[label]),
            misses[label],
            alarms[label],
            precision_recall(ranked[label], objects[label]),
        )
        for label, name in enumerate(classes)
    ]


def precision_recall(hits: Flags, objects: int) -> Floats:
    """At most `MOST_POINTS` corners (K, 2) of the curve from recall 0, given whether each detection is true."""
    if not hits.any():
        return np.empty((0, 2))
    found = hits.cumsum()
    points = np.column_stack([found / objects, found / np.arange(1, len(hits) + 1)])
    points = points[hits | np.append(hits[1:], True)]  # in between, precision only falls straight down
    points = np.vstack([(0, points[0, 1]), points])
    return np.asarray(points[np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round().astype(int)])


def _most_confused(confusion: Counter[tuple[int, int]], classes: int) -> set[int]:
    """The labels that the matrix has room for."""
    wrong = np.zeros(classes + 1, int)  # the last is the background's
    for (labelled, detected), count in confusion.items():
        wrong[[labelled, detected]] += count * (labelled != detected)
    return set(np.argsort(-wrong[:-1], kind="stable")[:MOST_IN_MATRIX].tolist())


def _tally(causes: list[int]) -> dict[str, int]:
    return {str(Cause(cause)): count for cause, count in Counter(causes).most_common()}
