"""Whether each paper preset can learn a few real images by heart: the cheapest proof that all its parts train.

    python benchmarks/overfit.py DATA --work DIR [PRESET ...] [--steps N] [--backbone NAME]

It cuts two small windows full of objects out of the data, and trains on them with the preset's own network, losses,
assigner and optimiser. Only the crops and the warm-up are shortened. The exit status is 1 if a preset falls short.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import lookdown
from lookdown.formats.read import read_dataset
from lookdown.imagery import open_raster
from lookdown.report.picture import save_picture

SIDE, WINDOWS, OBJECT = 128, 2, 32
"""Windows are scaled so that their objects are about this many pixels across."""
ENOUGH = 90.0
PRESETS = ["gfl-r50", "sgr-r50", "oriented-reppoints-r50", "sgr-swin-t"]


def cut_windows(data: Path, out: Path) -> Path:
    """A DOTA folder of the windows that hold most whole objects and no part of one, each of another class."""
    source, best = read_dataset(data, split="train"), {}
    for image in source.images:
        for box, label in zip(image.boxes.xywha[:20], image.boxes.labels, strict=False):
            scale = OBJECT / np.sqrt(box[2] * box[3])
            origin = np.maximum(np.rint(box[:2] * scale - SIDE / 2), 0)
            boxes = image.boxes.transformed(np.column_stack([scale * np.eye(2), -origin]))
            whole = ((boxes.bounds >= 0) & (boxes.bounds <= SIDE)).all(1) & ~boxes.difficult
            whole &= boxes.xywha[:, 2:4].min(1) >= OBJECT / 2  # the papers' assigners may give a speck no site
            seen = (boxes.bounds[:, :2] < SIDE).all(1) & (boxes.bounds[:, 2:] > 0).all(1)
            if scale <= 1.5 and (seen == whole).all() and whole.sum() > best.get(label, (0,))[0]:
                best[label] = whole.sum(), image.path, scale, origin, boxes[whole]
    for number, (_, path, scale, (x, y), boxes) in enumerate(sorted(best.values(), key=lambda w: -w[0])[:WINDOWS]):
        with open_raster(path) as raster:
            save_picture(raster.read(int(x), int(y), SIDE, SIDE, scale).pixels.squeeze(), out / f"{number}.png")
        quads, names = boxes.corners.reshape(-1, 8), [source.classes[label] for label in boxes.labels]
        lines = (f"{' '.join(f'{v:.1f}' for v in quad)} {name} 0\n" for quad, name in zip(quads, names, strict=True))
        (out / f"{number}.txt").write_text("".join(lines))
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("presets", nargs="*", default=PRESETS)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--backbone", help="in place of the presets' own")
    parser.add_argument("--weights")
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_intermixed_args()
    windows, short = cut_windows(options.data, options.work / "windows"), []
    settings = [f"crops.size={SIDE}", "crops.batch=1", "crops.zoom=1", "crops.turns=1", "crops.background=1"]
    settings += ["schedule.warm_up_steps=20", "schedule.drops=0.85", *options.set]
    for preset in options.presets:
        started = time.monotonic()
        model = lookdown.train(
            windows,
            options.work / f"{preset}.safetensors",
            preset=preset,
            backbone=options.backbone,
            weights=options.weights,
            set=settings,
            val=windows,
            epochs=options.steps // WINDOWS,
            overwrite=True,
        )
        print(f"{preset}: mAP50 {model.scores.map50:.1f} after {time.monotonic() - started:.0f} s", flush=True)
        short += [preset] * (model.scores.map50 < ENOUGH)
    sys.exit(f"Below {ENOUGH:.0f}: {', '.join(short)}" if short else 0)


if __name__ == "__main__":
    main()
