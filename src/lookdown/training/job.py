"""A whole run, for `train` and `extend` alike: budget, training, calibration, the file and its scores."""

import hashlib
import math
import time
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import LookdownError
from lookdown.evaluation import predict_dataset
from lookdown.formats.dataset import Dataset
from lookdown.formats.names import class_key
from lookdown.formats.split import hold_out
from lookdown.geometry import Boxes
from lookdown.messages import say
from lookdown.model.device import has_bf16, pick_device
from lookdown.model.file import Model, load_model, save_model
from lookdown.model.ranges import with_ranges
from lookdown.training import ranks
from lookdown.training.budget import CALIBRATION_SHARE, plan_budget, search_cost
from lookdown.training.cache import keep_in_memory
from lookdown.training.calibration import Calibration, calibrate
from lookdown.training.checkpoint import Progress
from lookdown.training.crops import Crops
from lookdown.training.ground import Ground, describe_ground, ground_views
from lookdown.training.loop import Trainer
from lookdown.training.objective import Objective
from lookdown.training.options import Options
from lookdown.training.recipe import Preset
from lookdown.training.result import Trained
from lookdown.training.sample import sample
from lookdown.training.sources import Source
from lookdown.training.survey import Survey
from lookdown.training.validation import Validation

HELD_OUT_UNTIL = 0.75
"""Some images are held out for this share of the run. They then calibrate the model, and join the training."""
HELD_OUT_SHARE, HELD_OUT_IMAGES = 0.12, 40
RANGE_CROPS = 10


def run_job(
    objective: Objective,
    found: Survey,
    scale: float,
    preset: Preset,
    options: Options,
    val: Dataset | None,
    extended: Model | None = None,
) -> Trained:
    """Train the network's last branch on the surveyed data, seen at `scale`, and write the model."""
    network, data = objective.network, found.data
    # A new model stores its scale. An extended one keeps the first branch's, so --scale says how to see the new data.
    validation = Validation.checked(val, network.spec, options, options.scale if extended else None) if val else None
    has_old = val and extended and set(map(class_key, val.classes)) & set(map(class_key, extended.classes))
    old = extended if has_old else None
    job = _digest(objective, found, scale, preset, options)
    if options.out.exists() and not options.overwrite:
        return _scored(_finished(options, job), validation, old, None)

    scales = {image.name: scale * found.factor(image.name) for image in data.images}
    sources = {
        image.name: Source.of(image, found.sizes[image.name], scales[image.name], found.band_names, options.bands)
        for image in data.images
    }
    budget = plan_budget(list(sources.values()), preset, options, validation, 2 if old else 1)
    trainer = Trainer(objective, preset.schedule, budget, options.checkpoint, job)
    if options.resume and options.checkpoint.exists():
        trainer.resume()
    progress, device = trainer.progress, pick_device()
    say(
        f"Training on {device.type} in {'bfloat16' if has_bf16(device) else 'float32'} at scale {scale:.3g}, "
        f"strides {'/'.join(map(str, preset.pyramid.strides))}, {preset.crops.batch} × {preset.crops.size}² a step."
    )
    keep_in_memory(list(sources.values()), options.seed)

    def crops(part: Dataset) -> Crops:
        chosen = [sources[image.name].showing(image) for image in part.images]
        return Crops(chosen, len(data.classes), preset.crops, options.seed, ranks.rank())

    def train(crops: Crops, until: float) -> None:
        if not progress.step:
            objective.prepare(crops.sources, budget, np.random.default_rng(options.seed))
        trainer.run(crops, until)

    if preset.calibrate and progress.calibration is None:
        rest, held = hold_out(data, min(HELD_OUT_SHARE, HELD_OUT_IMAGES / len(data.images)), options.seed)
        if all(any(len(image.boxes) for image in part.images) for part in (rest, held)):
            train(crops(rest), HELD_OUT_UNTIL)
            if not ranks.rank():
                held = sample(held, scales, budget.affords(search_cost(held, scales, preset), CALIBRATION_SHARE))
                progress.calibration = _calibration(network.to_model(), held, scales, options)
    everything = crops(data)
    train(everything, 1.0)

    facts = {"preset": preset.name, "seed": options.seed, "job": job}
    model = _described(network.to_model(), facts, progress, found, scale)
    if ranks.rank():
        return Trained(model.spec, model.weights, options.out)
    frozen = None if preset.distil else extended
    # 8-bit inference was measured to cost nothing on this network only.
    if model.spec.backbone.name == Preset.backbone and preset.pyramid.kind == "light":
        steps = range(progress.step, progress.step + math.ceil(RANGE_CROPS / preset.crops.batch))
        batches = (torch.from_numpy(everything[step].pixels) for step in steps)
        model = with_ranges(model, batches, frozen)
    ground = Ground.of(frozen) if frozen else None
    if preset.likeness and not frozen:
        random = np.random.default_rng(options.seed)
        ground = describe_ground(network.backbone, ground_views(everything.sources, random), random)
    model = save_model(ground.stored_in(model) if ground else model, options.out)
    options.checkpoint.unlink(missing_ok=True)
    say(f"Wrote {options.out}, after {progress.step} steps and {time.monotonic() - budget.started:.0f} s.")
    trained = _scored(model, validation and validation.sample(budget.affordable), old, progress.calibration)
    trained = replace(trained, history=tuple(progress.history.marks))
    if trained.finds_nothing or (progress.step < 20 and not (trained.held_out or trained.scores)):
        say(f"The model has learnt next to nothing. {_likely_cause(progress.step, found, scale)}")
    return trained


def _finished(options: Options, job: str) -> Model:
    """The model that --resume finds at the output, if it is this run's."""
    model = load_model(options.out)
    if model.spec.branches[-1].recipe.get("job") != job:
        raise LookdownError(f"{options.out} is the model of another run. Choose another --out, or pass --overwrite.")
    say("This run has already finished.")
    options.checkpoint.unlink(missing_ok=True)
    return model


def _calibration(model: Model, held: Dataset, scales: dict[str, float], options: Options) -> Calibration:
    """From the held-out images, each at the scale that training sees it at."""
    found: dict[str, Boxes] = {}
    for scale in {scales[image.name] for image in held.images}:
        part = replace(held, images=tuple(image for image in held.images if scales[image.name] == scale))
        found |= predict_dataset(model, part, scale=scale, bands=options.bands, runtime="torch")
    return calibrate(held, found, model.classes, len(model.classes) - len(model.spec.branches[-1].classes), scales)


def _described(model: Model, facts: dict[str, object], progress: Progress, found: Survey, scale: float) -> Model:
    """The model with what the run has learnt of its last branch."""
    branch, sides = model.spec.branches[-1], found.objects()[0]
    recipe = facts | {"steps": progress.step, "images": len(found.data.images), "objects": len(sides)} | branch.recipe
    longest = max(math.ceil(scale * sides.max()), branch.longest * ("inherited" in branch.recipe))
    branch = replace(branch, longest=longest, recipe=recipe)  # type: ignore[arg-type]
    if learnt := progress.calibration:
        x, y = np.add(branch.shift, learnt.shift).tolist()
        branch = replace(branch, threshold=learnt.threshold, shift=(x, y))
    return Model(replace(model.spec, branches=(*model.spec.branches[:-1], branch)), model.weights)


def _scored(model: Model, val: Validation | None, old: Model | None, learnt: Calibration | None) -> Trained:
    scores, before = (val.scores(each) if val and each else None for each in (model, old))
    return Trained(model.spec, model.weights, model.path, scores, learnt.ap50 if learnt else None, before)


def _digest(objective: Objective, found: Survey, scale: float, preset: Preset, options: Options) -> str:
    """Changes with anything that would change the result, the starting weights included."""
    budget = options.minutes, options.epochs, options.seed, options.bands, ranks.count()
    state = hashlib.sha256(repr((objective.network.to_model().digest, preset, scale, budget)).encode())
    for image in found.data.images:
        state.update(repr((image.name, found.sizes[image.name], image.area and image.area.area)).encode())
        state.update(image.boxes.xywha.tobytes() + image.boxes.labels.tobytes() + image.boxes.difficult.tobytes())
    return state.hexdigest()[:16]


def _likely_cause(steps: int, found: Survey, scale: float) -> str:
    if steps < 200:
        return f"{steps} steps are too few: give it more --minutes or --epochs."
    if (small := scale * found.quantiles()[0]) < 8:
        return f"Small objects are only {small:.0f} model pixels across: train a model with a larger --scale."
    return "The labels may not line up with the images, or leave objects out: look at them with `lookdown inspect`."
