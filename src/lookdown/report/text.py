"""Facts as indented text for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

LISTS = ("notes", "problems")
WIDTH = 100


def as_text(facts: Mapping[str, Any]) -> str:
    """A data set's totals by class are left to its splits' tables."""
    shown = {key: value for key, value in facts.items() if key != "classes" or "splits" not in facts}
    return "\n".join(_lines(shown, ""))


def _lines(facts: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in facts.items():
        title = f"{indent}{_title(key)}:"
        if key in LISTS and value:
            yield from (title, *(f"{indent}  - {line}" for line in value))
        elif key == "card" and not indent:
            yield from _card(value)
        elif key == "classes" and isinstance(value, dict) and value:
            yield from (f"{indent}{line}" for line in _table(value))
        elif isinstance(value, dict) and any(isinstance(item, dict | list) for item in value.values()):
            yield from (title, *_lines(value, indent + "  "))
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            yield from (title, *_lines({str(number): item for number, item in enumerate(value)}, indent + "  "))
        else:
            yield f"{title} {_value(value)}"


def _card(card: Mapping[str, str]) -> Iterator[str]:
    """Headings are shown as they are written, and the text keeps its own line breaks."""
    if card:
        yield "card:"
    for heading, text in card.items():
        yield f"  {heading}:"
        for line in text.splitlines():
            yield textwrap.fill(
                line,
                WIDTH,
                initial_indent="    ",
                subsequent_indent="    ",
                break_long_words=False,
                break_on_hyphens=False,
            )


def _title(key: str) -> str:
    for suffix, unit in ("_px", " (px)"), ("_m", " (m per pixel)"):
        key = key.removesuffix(suffix) + unit if key.endswith(suffix) else key
    return key.replace("_", " ")


def _value(value: Any) -> str:
    if isinstance(value, dict) and list(value) == ["min", "median", "max"] and isinstance(value["min"], float):
        low, median, high = map(_value, value.values())
        return low if low == high else f"{median} ({low} to {high})"
    if isinstance(value, dict | list):
        items = map(_value, value) if isinstance(value, list) else (f"{k} = {_value(v)}" for k, v in value.items())
        return ", ".join(items) or "none"
    if value is None or isinstance(value, bool):
        return {None: "unknown", True: "yes", False: "no"}[value]
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _table(classes: Mapping[str, Mapping[str, Any]]) -> Iterator[str]:
    rows = [["class", *map(_title, next(iter(classes.values())))]]
    rows += [[name, *map(_value, facts.values())] for name, facts in classes.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
