"""The named presets, and changes to single values of one."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from lookdown.errors import LookdownError
from lookdown.training.recipe import Preset

Recipe = TypeVar("Recipe")

PRESETS = {preset.name: preset for preset in [Preset()]}


def find_preset(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise LookdownError(f"Unknown preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    return PRESETS[preset]


def change(recipe: Recipe, settings: Sequence[str]) -> Recipe:
    """A copy of a dataclass with settings such as "losses.guidance=0.1" or "pyramid.strides=4,8,16" applied."""
    values = msgspec.to_builtins(recipe)
    for setting in settings:
        path, _, text = setting.partition("=")
        parent = node = values
        for name in path.split("."):
            if not isinstance(node, dict) or name not in node:
                choices = ", ".join(node if isinstance(node, dict) else parent)
                raise LookdownError(f"--set {setting}: there is no {name!r}. Choose among: {choices}.")
            parent, node = node, node[name]
        parent[name] = text.split(",") if isinstance(node, list | tuple) else text
    try:
        return msgspec.convert(values, type(recipe), strict=False)
    except msgspec.ValidationError as error:
        raise LookdownError(f"--set: {error}.") from error
