"""A whole run, for `train` and `extend` alike: budget, training, the score threshold, the file and its scores."""

import hashlib
import math
import time
from dataclasses import replace

import numpy as np
import torch

from lookdown.errors import LookdownError
from lookdown.evaluation import Scores, predict_dataset, score
from lookdown.formats.dataset import Dataset
from lookdown.formats.split import hold_out
from lookdown.geometry import Boxes
from lookdown.messages import say
from lookdown.model.device import has_bf16, pick_device
from lookdown.model.file import Model, load_model, save_model
from lookdown.model.ranges import with_ranges
from lookdown.training import ranks
from lookdown.training.budget import plan_budget
from lookdown.training.calibration import calibrate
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
        return Trained(model.spec, model.weights, model.path, scores_on(val, model, options) if val else None)

    scales = {image.name: scale * found.factor(image.name) for image in data.images}
    sources = {
        image.name: Source.of(image, found.sizes[image.name], scales[image.name], found.band_names, options.bands)
        for image in data.images
    }
    keep_in_memory(list(sources.values()))
    budget = plan_budget(list(sources.values()), preset, options, val)
    trainer = Trainer(objective, preset.schedule, budget, checkpoint, job)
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

    if preset.calibrate and progress.calibration is None:
        rest, held = hold_out(data, min(HELD_OUT_SHARE, HELD_OUT_IMAGES / len(data.images)), options.seed)
        if all(any(len(image.boxes) for image in part.images) for part in (rest, held)):
            trainer.run(crops(rest), HELD_OUT_UNTIL)
            if not ranks.rank():
                model = network.to_model()
                first = len(model.classes) - len(model.spec.branches[-1].classes)
                progress.calibration = calibrate(held, _predict(held, model, options), model.classes, first, scales)
    everything = crops(data)
    trainer.run(everything, 1.0)

    model, branch = network.to_model(), network.spec.branches[-1]
    recipe = {"preset": preset.name, "steps": progress.step, "seed": options.seed, "images": len(data.images)}
    recipe |= {"objects": sum(len(image.boxes) for image in data.images), "job": job}
    longest = max(math.ceil(scale * found.objects()[0].max()), branch.longest * ("inherited" in branch.recipe))
    branch = replace(branch, longest=longest, recipe=recipe | branch.recipe)  # type: ignore[arg-type]
    if learnt := progress.calibration:
        x, y = np.add(branch.shift, learnt.shift).tolist()
        branch = replace(branch, threshold=learnt.threshold, shift=(x, y))
    model = Model(replace(model.spec, branches=(*model.spec.branches[:-1], branch)), model.weights)
    if ranks.rank():
        return Trained(model.spec, model.weights, options.out)
    # 8-bit inference was measured to cost nothing on this network only.
    if model.spec.backbone.name == Preset.backbone and preset.pyramid.kind == "light":
        batches = (torch.from_numpy(everything[step].pixels) for step in range(RANGE_BATCHES))
        model = with_ranges(model, batches, frozen)
    save_model(model, options.out)
    checkpoint.unlink(missing_ok=True)
    say(f"Trained for {progress.step} steps in {time.monotonic() - budget.started:.0f} s.")
    if learnt and max(learnt.ap50.values(), default=0) < 5:
        say(f"The model found next to nothing in held-out images. {_likely_cause(progress.step, found, scale)}")
    scores = scores_on(val, model, options) if val else None
    return Trained(model.spec, model.weights, options.out, scores, learnt.ap50 if learnt else None)


def _predict(data: Dataset, model: Model, options: Options) -> dict[str, Boxes]:
    # A new model stores its scale. An extended one keeps the first branch's, so --scale says how to see the new data.
    scale = options.scale if "method" in model.spec.branches[-1].recipe else None
    return predict_dataset(
        model, data, scale=scale, bands=options.bands, resolution=options.resolution, runtime="torch"
    )


def scores_on(data: Dataset, model: Model, options: Options) -> Scores:
    return score(data, _predict(data, model, options), model.classes)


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
