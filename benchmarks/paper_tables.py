"""Measured rows as the papers' tables, in Markdown."""

from collections.abc import Sequence
from statistics import fmean, stdev

from paper_rows import Protocol

Runs = list[dict[str, float]]
"""AP50 by class, once for each seed."""


def means(runs: Runs, classes: Sequence[str]) -> list[float]:
    """Each run's mAP over those of the classes that it was scored on."""
    found = ([run[name] for name in classes if name in run] for run in runs)
    return [fmean(values) for values in found if values]


def cell(values: Sequence[float]) -> str:
    return "" if not values else f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if len(values) > 1 else "")


def markdown(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in ruled)


def tables(protocol: Protocol, results: dict[str, Runs]) -> str:
    """The means, beside any that the paper prints, then each class. Diff is against this run's own joint model."""
    scored = list(dict.fromkeys(name for runs in results.values() for run in runs for name in run))
    groups = {"Old": protocol.old, "New": protocol.new} if protocol.old else {"mAP": scored}
    columns = [title for group in groups for title in ((group, "Diff") if protocol.old else (group,))]
    lines = [["Row", *columns, "Paper"]]
    for row, runs in results.items():
        line = [row]
        for classes in groups.values():
            own, joint = means(runs, classes), means(results.get("joint", []), classes)
            line += [cell(own), *[f"{fmean(own) - fmean(joint):+.2f}" if own and joint else ""] * bool(protocol.old)]
        lines.append([*line, " / ".join(f"{value:.2f}" for value in protocol.printed.get(row, ()))])
    for name, (old, old_diff, new, new_diff) in protocol.quoted.items():
        lines.append([f"{name} (quoted)", *[""] * 4, f"{old:.2f} ({old_diff:+.2f}) / {new:.2f} ({new_diff:+.2f})"])

    classes = [name for group in groups.values() for name in group if name in scored]
    by_class = [["Row", *classes]]
    by_class += [[row, *(cell(means(runs, [name])) for name in classes)] for row, runs in results.items()]
    return f"{markdown([line if protocol.printed else line[:-1] for line in lines])}\n\n{markdown(by_class)}"
