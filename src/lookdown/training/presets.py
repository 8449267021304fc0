"""The named presets, and changes to single values of one."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

import msgspec

from lookdown.errors import LookdownError
from lookdown.model.device import pick_device
from lookdown.model.points.patches import TILE
from lookdown.model.spec import HeadSpec
from lookdown.training.papers import PAPERS
from lookdown.training.recipe import Preset

DEFAULT = Preset()
ACCURATE = replace(
    DEFAULT,
    name="accurate",
    backbone="resnet50.a1_in1k",
    pyramid=replace(DEFAULT.pyramid, width=192),
    head=replace(DEFAULT.head, width=512),
    crops=replace(DEFAULT.crops, size=768, batch=8),
    schedule=replace(DEFAULT.schedule, rate=1e-3, frozen_stride=0),
)
"""For a GPU and hours. Its accuracy has not been measured."""
PRESETS = {preset.name: preset for preset in [DEFAULT, ACCURATE, *PAPERS]}

ABOVE_ZERO = {"width", "depth", "size", "batch", "context", "turns", "zoom", "rate", "warm_up", "clip", "epochs"}
ABOVE_ZERO |= {"matches", "candidates", "anchor", "emphasis"}
LEVELS = (4, 8, 16, 32, 64, 128)


def find_preset(preset: str | Preset) -> Preset:
    if isinstance(preset, Preset):
        return preset
    if preset not in PRESETS:
        raise LookdownError(f"Unknown preset {preset!r}. Choose one of: {', '.join(PRESETS)}.")
    return PRESETS[preset]


def with_boxes(preset: Preset, boxes: str | None) -> Preset:
    """The preset for "oriented" or "horizontal" boxes. The light heads stand in for each other; the papers' do not."""
    if boxes not in ("oriented", "horizontal", None):
        raise LookdownError(f"--boxes is {boxes!r}. Choose oriented or horizontal.")
    if boxes is not None and (boxes == "oriented") != preset.head.oriented:
        if preset.head.kind not in ("sparse-points", "light-gfl"):
            raise LookdownError(
                f"The {preset.head.kind} head cannot give {boxes} boxes. Leave out --boxes, or choose another --preset."
            )
        light = HeadSpec("light-gfl", width=2 * preset.pyramid.width, depth=2)
        preset = replace(preset, head=DEFAULT.head if boxes == "oriented" else light)
    # An upright box turned by anything but a quarter no longer fits its object.
    return preset if preset.head.oriented else replace(preset, crops=replace(preset.crops, rotate=False))


def with_head(preset: Preset, head: HeadSpec) -> Preset:
    """The preset for a head that starts from a trained one: it has that shape, but is scored as it now learns."""
    return replace(preset, head=replace(head, emphasis=preset.head.emphasis, near_peak=preset.head.near_peak))


def on_this_device(preset: Preset, timed: bool) -> Preset:
    """A CUDA step of the default takes as long for eight crops as for two. With epochs, they would cost it steps."""
    if timed and preset.name == DEFAULT.name and pick_device().type == "cuda":
        return replace(preset, crops=replace(preset.crops, batch=4 * preset.crops.batch))
    return preset


def change(recipe: Preset, settings: Sequence[str]) -> Preset:
    """A copy of a preset with settings such as "losses.guidance=0.1" or "pyramid.strides=4,8,16" applied."""
    values = asdict(recipe)
    for setting in settings:
        path, _, text = setting.partition("=")
        parent = node = values
        for name in path.split("."):
            if not isinstance(node, dict) or name not in node:
                choices = ", ".join(node if isinstance(node, dict) else parent)
                raise LookdownError(f"--set {setting}: there is no {name!r}. Choose among: {choices}.")
            parent, node = node, node[name]
        parent[name] = [part for part in text.split(",") if part] if isinstance(node, list | tuple) else text
    try:
        preset = msgspec.convert(values, Preset, strict=False)
    except msgspec.ValidationError as error:
        raise LookdownError(f"--set: {error}.") from error
    _check_numbers(asdict(preset))
    _check_shapes(preset)
    return preset


def _check_numbers(value: object, path: tuple[str, ...] = ()) -> None:
    if isinstance(value, dict):
        for name, entry in value.items():
            _check_numbers(entry, (*path, name))
    elif isinstance(value, list | tuple):
        for entry in value:
            _check_numbers(entry, path)
    elif isinstance(value, int | float):
        positive = path[-1] in ABOVE_ZERO and path[0] != "distil"
        if not 0 <= value < math.inf or (positive and not value):
            least = "above zero" if positive else "of zero or more"
            raise LookdownError(f"--set: {'.'.join(path)} is {value}. Give a number {least}.")


def _check_shapes(preset: Preset) -> None:
    strides = preset.pyramid.strides
    if not strides or strides[0] not in LEVELS[:4] or strides != LEVELS[LEVELS.index(strides[0]) :][: len(strides)]:
        raise LookdownError(f"--set: pyramid.strides is {strides}. Give a run of {LEVELS} that starts at 32 or below.")
    if preset.crops.size % 32:
        raise LookdownError(f"--set: crops.size is {preset.crops.size}. Give a multiple of 32.")
    if preset.head.patch % TILE:
        raise LookdownError(f"--set: head.patch is {preset.head.patch}. Give a multiple of {TILE}.")
    if preset.schedule.hold >= 1:
        raise LookdownError(f"--set: schedule.hold is {preset.schedule.hold}. Give a share of the run below 1.")
