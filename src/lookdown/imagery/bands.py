"""What each band holds, and which of them a model gets."""

import re
from collections.abc import Sequence

from lookdown.errors import LookdownError

RGB = ("red", "green", "blue")
_SPELLINGS = {"r": "red", "g": "green", "b": "blue", "infrared": "nir", "nearinfrared": "nir", "nearir": "nir"}


def known_band(text: str | None) -> str:
    """The band that a tag or description names, or ""."""
    word = re.sub(r"[^a-z0-9]", "", (text or "").lower())
    word = _SPELLINGS.get(word, word)
    return word if word in (*RGB, "nir", "alpha") else ""


def name_bands(tags: Sequence[str]) -> tuple[str, ...]:
    """Name the untagged bands: one is gray, three are RGB, a fourth is infrared; others go by their number."""
    data = [tag for tag in tags if tag != "alpha"]
    usual = {1: ("gray",), 3: RGB, 4: (*RGB, "nir")}.get(len(data), ())
    if len(data) == 1 or (usual and all(tag in ("", name) for tag, name in zip(data, usual, strict=True))):
        names = iter(usual)
        return tuple(tag if tag == "alpha" else next(names) for tag in tags)
    if len(data) == 4 and sorted(data) == ["", *sorted(RGB)]:
        return tuple(tag or "nir" for tag in tags)
    return tuple(tag if tag and tag not in tags[:index] else f"band{index + 1}" for index, tag in enumerate(tags))


def choose_bands(label: str, names: Sequence[str], bands: Sequence[int] | None) -> list[int]:
    """0-based indices of the user's 1-based `bands`; by default all but alpha, with red, green and blue first."""
    if bands is None:
        first = [names.index(name) for name in RGB] if set(RGB) <= set(names) else []
        return first + [index for index, name in enumerate(names) if name != "alpha" and index not in first]
    if not bands or not all(1 <= band <= len(names) for band in bands):
        raise LookdownError(
            f"--bands is {','.join(map(str, bands)) or 'empty'}, but {label} has {_count(names)}. "
            f"Give numbers from 1 to {len(names)}."
        )
    return [band - 1 for band in bands]


def fit_bands(label: str, names: Sequence[str], bands: Sequence[int] | None, wanted: Sequence[str]) -> list[int]:
    """The bands for a model that was trained on `wanted`: by name, else in order; one for RGB, or RGB for gray."""
    chosen = choose_bands(label, names, bands)
    if bands is None and set(wanted) <= set(names):
        return [names.index(name) for name in wanted]
    if len(chosen) == len(wanted) or {len(chosen), len(wanted)} == {1, 3}:
        return chosen
    if bands is None and tuple(wanted) == ("gray",) and set(RGB) <= set(names):
        return chosen[:3]
    given = f"{label} has" if bands is None else f"--bands picks from {label}"
    example = ",".join(str(index % len(names) + 1) for index in range(len(wanted)))
    raise LookdownError(
        f"The model takes {_count(wanted)}, but {given} {_count([names[index] for index in chosen])}. "
        f"Pick {len(wanted)} in the model's order with --bands (such as --bands {example}), or train on such imagery."
    )


def _count(names: Sequence[str]) -> str:
    return f"{len(names)} band{'s' * (len(names) != 1)} ({', '.join(names)})"
