"""A whole run, for `train` and `extend` alike: budget, training, the score threshold, the file and its scores."""

import hashlib
import math
import time
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import LookdownError
from lookdown.evaluation import Scores, best_threshold, predict_dataset, score
from lookdown.formats.dataset import Dataset
from lookdown.formats.split import hold_out
from lookdown.geometry import Boxes
from lookdown.messages import say
from lookdown.model.device import has_bf16, pick_device
from lookdown.model.file import Model, load_model, save_model
from lookdown.model.ranges import with_ranges
from lookdown.training import ranks
from lookdown.training.budget import Budget
from lookdown.training.crops import Crops
from lookdown.training.loop import Trainer
from lookdown.training.objective import Objective
from lookdown.training.options import Options
from lookdown.training.recipe import Preset
from lookdown.training.result import Trained
from lookdown.training.sources import Source, keep_in_memory
from lookdown.training.survey import Survey

HELD_OUT_UNTIL = 0.75
"""Some images are held out for this share of the run. They then set the threshold, and join the training."""
HELD_OUT_SHARE, HELD_OUT_IMAGES = 0.12, 40
RANGE_BATCHES = 5


def run_job(
    objective: Objective,
    found: Survey,
    scale: float,
    preset: Preset,
    options: Options,
    val: Dataset | None,
    frozen: Model | None = None,
) -> Trained:
    """Train the network's last branch on the surveyed data, seen at `scale`, and write the model.

    `frozen` is the model that is being extended, if none of its weights may change.
    """
    network, data = objective.network, found.data
    job = _digest(objective, found, scale, preset, options)
    checkpoint = options.checkpoint
    if options.out.exists() and not options.overwrite:
        model = load_model(options.out)
        if model.spec.branches[-1].recipe.get("job") != job:
            raise LookdownError(
                f"{options.out} is the model of another run. Choose another --out, or pass --overwrite."
            )
        say("This run has already finished.")
        checkpoint.unlink(missing_ok=True)
        return Trained(model.spec, model.weights, model.path, val and scores_on(val, model, options))

    sources = {
        image.name: Source.of(image, found.sizes[image.name], scale * found.factor(image.name), found.band_names, options.bands)
        for image in data.images
    }  # fmt: skip
    keep_in_memory(list(sources.values()))
    trainer = Trainer(
        objective, preset.schedule, _budget(list(sources.values()), preset, options, val), checkpoint, job
    )
    if options.resume and checkpoint.exists():
        trainer.resume()
    progress, device = trainer.progress, pick_device()
    say(
        f"Training on {device.type} in {'bfloat16' if has_bf16(device) else 'float32'} at scale {scale:.3g}, "
        f"strides {'/'.join(map(str, preset.pyramid.strides))}, {preset.crops.batch} × {preset.crops.size}² a step."
    )

    def crops(part: Dataset) -> Crops:
        chosen = [sources[image.name].showing(image) for image in part.images]
        return Crops(chosen, len(data.classes), preset.crops, options.seed, ranks.rank())

    if preset.calibrate and progress.held_out is None:
        rest, held = hold_out(data, min(HELD_OUT_SHARE, HELD_OUT_IMAGES / len(data.images)), options.seed)
        if all(any(len(image.boxes) for image in part.images) for part in (rest, held)):
            trainer.run(crops(rest), HELD_OUT_UNTIL)
            progress.held_out = {}
            if not ranks.rank():
                progress.threshold, progress.held_out = _calibrate(network.to_model(), held, options)
    everything = crops(data)
    trainer.run(everything, 1.0)

    model, branch = network.to_model(), network.spec.branches[-1]
    recipe = {"preset": preset.name, "steps": progress.step, "seed": options.seed, "images": len(data.images)}
    recipe |= {"objects": sum(len(image.boxes) for image in data.images), "job": job}
    branch = replace(
        branch,
        threshold=progress.threshold or branch.threshold,
        longest=max(math.ceil(scale * found.objects()[0].max()), branch.longest * ("inherited" in branch.recipe)),
        recipe=recipe | branch.recipe,  # type: ignore[arg-type]
    )
    model = Model(replace(model.spec, branches=(*model.spec.branches[:-1], branch)), model.weights)
    if ranks.rank():
        return Trained(model.spec, model.weights, options.out)
    if (
        model.spec.backbone.name == Preset.backbone and preset.pyramid.kind == "light"
    ):  # where 8 bits were measured to be free
        batches = (torch.from_numpy(everything[step].pixels) for step in range(RANGE_BATCHES))
        model = with_ranges(model, batches, frozen)
    save_model(model, options.out)
    checkpoint.unlink(missing_ok=True)
    say(f"Trained for {progress.step} steps in {time.monotonic() - trainer.budget.started:.0f} s.")
    if progress.held_out and max(progress.held_out.values()) < 5:
        say(f"The model found next to nothing in held-out images. {_likely_cause(progress.step, found, scale)}")
    return Trained(model.spec, model.weights, options.out, val and scores_on(val, model, options), progress.held_out)


def _predict(data: Dataset, model: Model, options: Options) -> dict[str, Boxes]:
    # A new model stores its scale. An extended one keeps the first branch's, so --scale says how to see the new data.
    scale = options.scale if "method" in model.spec.branches[-1].recipe else None
    return predict_dataset(
        model, data, scale=scale, bands=options.bands, resolution=options.resolution, runtime="torch"
    )


def scores_on(data: Dataset, model: Model, options: Options) -> Scores:
    return score(data, _predict(data, model, options), model.classes)


def _calibrate(model: Model, held: Dataset, options: Options) -> tuple[float, dict[str, float]]:
    """The last branch's score threshold, and its AP50 by class."""
    own = model.spec.branches[-1].classes
    first = len(model.classes) - len(own)
    found = {name: boxes[boxes.labels >= first] for name, boxes in _predict(held, model, options).items()}
    found = {name: replace(boxes, labels=boxes.labels - first) for name, boxes in found.items()}
    by_class = {name: result.ap50 for name, result in score(held, found, own).classes.items()}
    return round(best_threshold(held, found, own), 3), by_class


def _budget(sources: list[Source], preset: Preset, options: Options, val: Dataset | None) -> Budget:
    per_step = preset.crops.batch * preset.crops.size**2
    ground = sum(source.ground for source in sources)
    epoch = math.ceil(ground / per_step / ranks.count())
    epochs = options.epochs or (None if options.minutes else preset.epochs)
    if epochs:
        say(f"The budget is {epochs} epochs of {epoch} steps.")
        return Budget(epoch, epochs * epoch, None, options.started)
    minutes = options.minutes
    if minutes is None:
        minutes = int(np.clip(math.sqrt(sum(len(source.boxes) for source in sources)) / 4, 3, 120))
        say(f"No budget was given, so this takes {minutes} minutes. Choose another with --minutes or --epochs.")
    # Detection costs well under a training step for the same pixels, and something for each image.
    closing = len(val.images) * (0.6 * ground / len(sources) / per_step + 0.05) if val else 0
    return Budget(epoch, None, 60 * minutes, options.started, closing)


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
        return f"Small objects are only {small:.0f} model pixels across: train with a larger --scale."
    return "The labels may not line up with the images, or leave objects out: look at them with `lookdown inspect`."
