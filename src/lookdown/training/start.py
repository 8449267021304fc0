"""The first branch of a model: from ImageNet weights, or from a model that exists."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from lookdown.formats.names import class_key
from lookdown.inference.scale import match_scale
from lookdown.messages import say, some
from lookdown.model.backbone import describe_backbone
from lookdown.model.file import Model
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec, ModelSpec
from lookdown.training.inherit import inherit_branch
from lookdown.training.job import run_job
from lookdown.training.objective import Objective, freeze_stem
from lookdown.training.options import Options
from lookdown.training.presets import change, on_this_device, with_boxes, with_head
from lookdown.training.recipe import Preset
from lookdown.training.result import Trained
from lookdown.training.survey import Survey, choose_scale, fit_preset, survey
from lookdown.training.validation import apart_from


def train_model(
    options: Options,
    preset: Preset,
    parent: Model | None,
    weights: str | Path | None,
    boxes: str | None = None,
    settings: Sequence[str] = (),
) -> Trained:
    """Train a model of one branch. `weights` is a file of backbone weights, or "random"."""

    def shaped(preset: Preset) -> Preset:
        return with_boxes(change(with_boxes(preset, boxes), settings), boxes)

    preset = on_this_device(preset, timed=not options.epochs)
    if parent:
        preset = with_head(preset, parent.spec.branches[0].head)
    horizontal = not shaped(preset).head.oriented
    data = options.read_training(horizontal=horizontal)
    if not (data.oriented or horizontal or boxes or parent) and shaped(preset).head.kind == "sparse-points":
        say("The labels have no orientation, so the model gives horizontal boxes. --boxes oriented overrides that.")
        boxes, horizontal = "horizontal", True
    val = options.read_validation(horizontal=horizontal)
    found = survey(apart_from(data, val), options.bands, options.resolution, parent.spec.band_names if parent else None)
    scale = options.scale or (choose_scale(found) if shaped(preset).adaptive else 1.0)
    if parent:
        nearest = _nearest_branch(parent, found)
        branch = parent.spec.branches[nearest]
        preset = replace(with_head(preset, branch.head), pyramid=parent.spec.pyramids[branch.pyramid])
        if _shared(parent.classes, found):  # known classes should look as large as they did
            scale = match_scale(parent.spec, str(options.data), options.scale, found.resolution)
    preset = fit_preset(shaped(preset), found, scale)
    backbone = parent.spec.backbone if parent else describe_backbone(preset.backbone, len(found.band_names))
    branches = (BranchSpec(found.data.classes, preset.head),)
    torch.manual_seed(options.seed)
    spec = ModelSpec(backbone, (preset.pyramid,), branches, scale, found.resolution, found.band_names)
    network = Network(replace(spec, card=parent.spec.bequest) if parent else spec)
    if parent:
        trained = Network.from_model(parent)
        network.backbone.load_state_dict(trained.backbone.state_dict())
        inherit_branch(network, 0, trained, nearest)
    else:
        network.backbone.check_sizes()
        if weights != "random":
            network.backbone.load_pretrained(weights)
    learnt = weights != "random"
    freeze_stem(network, preset.schedule.frozen_stride * learnt)
    settled = [network.backbone] if preset.schedule.frozen_statistics and learnt else []
    return run_job(Objective(network, preset.losses, settled), found, scale, preset, options, val)


def _shared(classes: tuple[str, ...], found: Survey) -> list[str]:
    wanted = set(map(class_key, found.data.classes))
    return [name for name in classes if class_key(name) in wanted]


def _nearest_branch(parent: Model, found: Survey) -> int:
    """The branch that knows most of the data's classes."""
    shared = [_shared(branch.classes, found) for branch in parent.spec.branches]
    nearest = max(range(len(shared)), key=lambda index: len(shared[index]))
    say(f"Fine-tuning. Classes carried over by name: {some(shared[nearest], 20) or 'none'}.")
    if lost := [name for name in parent.classes if name not in _shared(parent.classes, found)]:
        say(f"The new model will not find {some(lost)}, which the labels lack. `lookdown extend` keeps old classes.")
    return nearest
