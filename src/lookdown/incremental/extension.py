"""Adding classes to a model: which labels are new, the run, and what it changed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import LookdownError
from lookdown.formats.dataset import Dataset
from lookdown.formats.names import class_key
from lookdown.incremental.private import private_branch
from lookdown.inference.scale import match_scale
from lookdown.messages import say, some
from lookdown.model.file import Model
from lookdown.training.job import run_job, scores_on
from lookdown.training.options import Options
from lookdown.training.presets import PRESETS, change
from lookdown.training.recipe import Preset
from lookdown.training.result import Trained
from lookdown.training.survey import fit_preset, survey

METHODS = {"private": private_branch}


def extend_model(model: Model, options: Options, method: str, settings: Sequence[str]) -> Trained:
    if method not in METHODS:
        raise LookdownError(f"Unknown method {method!r}. Choose one of: {', '.join(METHODS)}.")
    spec, first = model.spec, model.spec.branches[0]
    preset = PRESETS.get(str(first.recipe.get("preset")), Preset())
    preset = change(replace(preset, head=first.head, pyramid=spec.pyramids[first.pyramid]), settings)
    data = _only_new(options.read_training(horizontal=not spec.oriented), model)
    val = options.read_validation(horizontal=not spec.oriented)
    found = survey(data, options.bands, options.resolution, spec.band_names)
    scale = match_scale(spec, str(options.data), options.scale, found.resolution)
    preset = fit_preset(preset, found, scale)
    has_old = val and set(map(class_key, val.classes)) & set(map(class_key, model.classes))
    before = scores_on(val, model, options) if val and has_old else None
    torch.manual_seed(options.seed)
    trained = run_job(METHODS[method](model, found.data.classes, preset), found, scale, preset, options, val)
    return replace(trained, before=before)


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
    kept = [image.boxes[is_new[image.boxes.labels]] for image in data.images]
    images = tuple(
        replace(image, boxes=replace(boxes, labels=(is_new.cumsum() - 1)[boxes.labels]))
        for image, boxes in zip(data.images, kept, strict=True)
    )
    return replace(
        data, classes=tuple(name for name, new in zip(data.classes, is_new, strict=True) if new), images=images
    )
