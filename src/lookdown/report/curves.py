"""Learning curves, as SVG: it takes milliseconds of a run's budget, and nothing mistakes it for imagery."""

import math
from collections.abc import Sequence
from pathlib import Path

from lookdown.report.html import write_page
from lookdown.training.history import Mark

ROUND_TOPS = (1, 1.2, 1.6, 2, 3, 4, 6, 8)
"""Ends of an axis whose quarters are round numbers too."""


def write_curves(out: Path, title: str, history: Sequence[Mark]) -> None:
    """Draw the whole loss, each of its terms and the learning rate against the step. There must be a mark."""
    terms = dict.fromkeys(term for mark in history for term in mark.losses)
    series = {
        "loss": [sum(mark.losses.values()) for mark in history],
        **{f"loss: {term}": [mark.losses.get(term, 0) for mark in history] for term in terms},
        "learning rate": [mark.rate for mark in history],
    }
    panels = [{"name": name, "heights": values, "top": _top(values)} for name, values in series.items()]
    write_page(out, "curves.svg", title=title, panels=panels, marks=history)


def _top(values: Sequence[float]) -> float:
    """The end of an axis. The first few values, which can dwarf the others, may lie beyond it."""
    highest = max(values[len(values) // 40 :])
    if not 0 < highest < math.inf:
        return 1
    unit = 10.0 ** math.floor(math.log10(highest))
    return unit * next((top for top in ROUND_TOPS if top >= highest / unit), 10)
