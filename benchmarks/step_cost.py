"""A training step of the papers' point heads against one of GFL, on the same input: forward, assignment and backward.

    python benchmarks/step_cost.py [--size 800] [--batch 2] [--objects 30]

Weights are random, so nothing is downloaded. Times are those of the processor, summed over its threads.
"""

import argparse
import time

import numpy as np
import torch

from lookdown.geometry import Boxes
from lookdown.model.backbone import describe_backbone
from lookdown.model.device import autocast
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec, ModelSpec
from lookdown.model.targets import IGNORE_STRIDE, Targets
from lookdown.training.memory import reused_memory
from lookdown.training.objective import Objective, freeze_stem
from lookdown.training.presets import PRESETS

CLASSES = tuple("abcdefghijklmnopqrst")


def step_seconds(name: str, pixels: torch.Tensor, targets: Targets, repeats: int) -> tuple[float, int]:
    """The shortest step after a first one, and the number of parameters."""
    preset = PRESETS[name]
    backbone = describe_backbone(preset.backbone, 3)
    network = Network(ModelSpec(backbone, (preset.pyramid,), (BranchSpec(CLASSES, preset.head),)))
    freeze_stem(network, preset.schedule.frozen_stride)
    objective, times = Objective(network, preset.losses, [network.backbone]).train(), []
    for _ in range(1 + repeats):
        started = time.process_time()
        network.zero_grad()
        with autocast(pixels.device):
            terms = objective(pixels, targets)
        torch.stack(list(terms.values())).sum().backward()
        times.append(time.process_time() - started)
    return min(times[1:]), sum(weight.numel() for weight in network.parameters())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in ("size", 800), ("batch", 2), ("objects", 30), ("repeats", 2):
        parser.add_argument(f"--{name}", type=int, default=default)
    options, random = parser.parse_args(), np.random.default_rng(0)
    size, count = options.size, options.batch * options.objects
    xywha = random.uniform((0, 0, 16, 8, 0), (size, size, 120, 60, np.pi), (count, 5))
    targets = Targets(
        Boxes(xywha, random.integers(len(CLASSES), size=count)),
        np.arange(count) // options.objects,
        (xywha[:, None, :2] + random.normal(0, 3, (count, 9, 2))).astype(np.float32),
        np.zeros((options.batch, size // IGNORE_STRIDE, size // IGNORE_STRIDE), bool),
    )
    pixels, first = torch.from_numpy(random.integers(0, 256, (options.batch, size, size, 3), np.uint8)), None
    for name in "gfl-r50", "sgr-r50", "oriented-reppoints-r50":
        with reused_memory():
            seconds, parameters = step_seconds(name, pixels, targets, options.repeats)
        first = first or seconds
        print(f"{name:24}{parameters / 1e6:6.2f} M{seconds:8.2f} s{seconds / first:6.2f} ×", flush=True)


if __name__ == "__main__":
    main()
