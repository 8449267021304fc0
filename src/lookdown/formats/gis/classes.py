"""Which column of a layer holds the classes."""

import re

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.gis.layer import Layer
from lookdown.formats.names import class_key
from lookdown.messages import some

_BY_NAME = (  # the earliest group that the layer has decides
    ("class", "classname", "label", "labelname", "category", "categoryname"),
    ("species", "objecttype"),
    ("classid", "classvalue", "classcode", "labelid", "categoryid"),
)
_MAYBE = ("type", "kind", "name", "object")
_NEVER = ("image", "units", "difficult")


def feature_classes(layer: Layer, named: str | None) -> tuple[list[str], str | None]:
    """Each feature's class, "" where it has none, and a note on the choice unless the user made it."""
    note = None
    if named is None:
        column = _find(layer)
        note = f"{layer.path.name}: the classes are in the column {column}."
    elif (column := layer.column(named)) is None and named.lower() != "none":
        raise LookdownError(
            f"{layer.path} has no column {named}. Give --class-column one of: {some(layer.columns, 80)}."
        )
    if column is None:
        # OpenStreetMap names the class in a column of its own: building=yes.
        flags = [
            column for column, values in layer.columns.items() if values.dtype == object and (values == "yes").all()
        ]
        name = flags[0] if len(flags) == 1 else "object"
        note = f"{layer.path.name} has no class column, so all objects are of the class {name}. See --class-column."
        return [name] * len(layer.shapes), note if named is None else None
    names = layer.text(column)
    if not any(names) or len(set(names)) > limits.CLASSES or max(map(len, names)) > limits.NAME_LENGTH:
        raise LookdownError(
            f"{layer.path}: the column {column} is empty, has over {limits.CLASSES:,} values or one longer than "
            f"{limits.NAME_LENGTH} characters. Name another with --class-column."
        )
    return names, note


def _find(layer: Layer) -> str | None:
    keys = {column: re.sub(r"[\W_]", "", column.lower()) for column in layer.columns}
    possible = (
        c for c, values in layer.columns.items() if values.dtype == object or any(keys[c] in g for g in _BY_NAME)
    )
    filled = {column: values for column in possible if any(values := layer.text(column))}
    words = [column for column, values in filled.items() if keys[column] not in _NEVER and _are_words(values)]
    kinds = {column: len(set(filled[column]) - {""}) for column in filled}
    for found in (
        *([column for column in filled if keys[column] in group] for group in _BY_NAME),
        [column for column in words if 1 < kinds[column] <= max(2, len(layer.shapes) / 2)],
        [column for column in words if keys[column] in _MAYBE and kinds[column] <= max(2, len(layer.shapes) / 2)],
    ):
        found = [column for column in found if column in words] or found
        if len(found) > 1 and len({tuple(map(class_key, filled[column])) for column in found}) > 1:
            shown = "; ".join(f"{column} ({some(dict.fromkeys(filled[column]), 3)})" for column in found[:8])
            raise LookdownError(
                f"{layer.path} has several columns that may hold the classes: {shown}. "
                "Name one with --class-column, or pass --class-column none for a single class."
            )
        if found:
            return found[0]
    return None


def _are_words(values: list[str]) -> bool:
    """Whether nearly all features have a value, and these are names rather than numbers, dates or flags."""
    distinct = {value.lower() for value in set(values)} - {""}
    worded = all(value[0].isalpha() for value in distinct) and not distinct <= {"yes", "no", "true", "false"}
    return worded and values.count("") <= len(values) / 5
