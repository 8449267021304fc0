"""Adding classes to a model: which labels are new, the run, and what it changed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import LookdownError
from lookdown.formats.classes import keep_classes
from lookdown.formats.dataset import Dataset
from lookdown.formats.names import class_key
from lookdown.incremental.private import Private, for_frozen_backbone
from lookdown.incremental.shared import RECIPES, Distilled
from lookdown.inference.scale import match_scale
from lookdown.messages import say, some
from lookdown.model.file import Model
from lookdown.training.job import run_job
from lookdown.training.options import Options
from lookdown.training.presets import PRESETS, change, on_this_device, with_boxes, with_head
from lookdown.training.recipe import Preset
from lookdown.training.result import Trained
from lookdown.training.survey import fit_preset, survey
from lookdown.training.validation import apart_from

METHODS = ("private", *RECIPES)


def extend_model(model: Model, options: Options, method: str, settings: Sequence[str]) -> Trained:
    if method not in METHODS:
        raise LookdownError(f"Unknown method {method!r}. Choose one of: {', '.join(METHODS)}.")
    spec, preset = model.spec, _recipe(model, method, settings, timed=not options.epochs)
    data = _only_new(options.read_training(horizontal=not spec.oriented), model)
    val = options.read_validation(horizontal=not spec.oriented)
    found = survey(apart_from(data, val), options.bands, options.resolution, spec.band_names)
    scale = match_scale(spec, str(options.data), options.scale, found.resolution)
    fitted = fit_preset(preset, found, scale)
    preset = replace(fitted, pyramid=preset.pyramid) if preset.distil else fitted
    if options.scale:
        say(
            f"The model keeps its scale of {spec.scale:.3g}. Pass --scale {scale:g} to detect on imagery like this too."
        )
    torch.manual_seed(options.seed)
    classes, base = found.data.classes, Model(replace(spec, card=spec.bequest), model.weights)
    objective = Distilled(base, classes, preset, method) if preset.distil else Private(base, classes, preset)
    trained = run_job(objective, found, scale, preset, options, val, model)
    if isinstance(objective, Distilled) and (report := objective.report()):
        say(report)
    return trained


def _recipe(model: Model, method: str, settings: Sequence[str], timed: bool) -> Preset:
    """The preset that the model's first branch was trained with, in that branch's shape."""
    first = model.spec.branches[0]
    preset = on_this_device(PRESETS.get(str(first.recipe.get("preset")), Preset()), timed)
    preset = replace(preset, head=first.head) if method in RECIPES else with_head(preset, first.head)
    preset = replace(preset, pyramid=model.spec.pyramids[first.pyramid], distil=RECIPES.get(method))
    if not preset.distil and any(setting.startswith("distil") for setting in settings):
        raise LookdownError(
            f"The method {method} does not distil. Choose --method {some(RECIPES)}, or leave distil out."
        )
    if not preset.distil:
        preset = for_frozen_backbone(preset)
    changed = with_boxes(change(preset, settings), None)
    shared = [
        "backbone",
        *["pyramid"] * bool(changed.distil),
        *["head"] * bool(changed.distil and not changed.distil.branch),
    ]
    if fixed := [name for name in shared if getattr(changed, name) != getattr(preset, name)]:
        raise LookdownError(f"--set: with the method {method}, the new classes share the model's {fixed[0]} as it is.")
    if changed.head.oriented != model.spec.oriented:
        raise LookdownError("--set: a model's heads are all oriented, or all horizontal. Choose another head.kind.")
    return changed


def _only_new(data: Dataset, model: Model) -> Dataset:
    """Without the labels of classes that the model knows, whose objects so teach the new branch what is not its own."""
    known = set(map(class_key, model.classes))
    is_new = np.array([class_key(name) not in known for name in data.classes], bool)
    counts = sum(np.bincount(image.boxes.labels, minlength=len(is_new)) for image in data.images) + 0 * is_new
    if not counts[is_new].any():
        raise LookdownError(
            f"The labels hold no class that is new to the model, which knows {some(model.classes, 20)}. "
            "To improve known classes, use `lookdown train --from MODEL`."
        )
    if old := [f"{name} ({n})" for name, n, new in zip(data.classes, counts, is_new, strict=True) if n and not new]:
        say(
            f"The model already knows {some(old, 20)}. These objects serve as counter-examples for the new classes; "
            "to improve their own detection, use `lookdown train --from MODEL`."
        )
    return keep_classes(data, [name for name, new in zip(data.classes, is_new, strict=True) if new], "The labels")
