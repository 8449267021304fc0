"""Accuracy for the time spent, with default options and through the command line.

    python benchmarks/accuracy.py NWPU_FOLDER --work DIR [--ssdd SSDD_FOLDER] [--seed N] [ROW ...]

Each folder has `train/` and `val/` in DOTA format, and NWPU's also `train.json` and `val.json` in COCO's.
Models and detections already in DIR are not made again. The detections are DOTA Task 1 files, for any other scorer
to check. Run nothing beside it.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
from PIL import Image

import lookdown
from lookdown.evaluation import Scores
from lookdown.formats.read import read_dataset
from lookdown.geometry import iou

OLD = ("airplane", "ship", "storage-tank", "baseball-diamond", "tennis-court")
NEW = ("basketball-court", "ground-track-field", "harbor", "bridge", "vehicle")


def empty_folder(out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    for part in ("images", "labelTxt"):
        (out / part).mkdir(parents=True)


def subset(source: Path, out: Path, classes: Sequence[str], *, empty: bool = False, most: int | None = None) -> Path:
    """The images that hold one of the classes (and the empty ones, if asked), with those labels only."""
    empty_folder(out)
    chosen = []
    for image in sorted((source / "images").iterdir()):
        rows = [line.split() for line in (source / "labelTxt" / f"{image.stem}.txt").read_text().splitlines()]
        objects = [row for row in rows if len(row) > 8]
        kept = [" ".join(row) + "\n" for row in objects if row[8] in classes]
        if kept or (empty and not objects):
            chosen.append((image, kept))
    for index in np.random.default_rng(0).permutation(len(chosen))[:most]:
        image, kept = chosen[index]
        (out / "images" / image.name).symlink_to(image.resolve())
        (out / "labelTxt" / f"{image.stem}.txt").write_text("".join(kept))
    return out


def resized(source: Path, out: Path, factor: float) -> Path:
    """A copy with every image, and its labels, resized."""
    empty_folder(out)
    data = read_dataset(source)
    for image in data.images:
        with Image.open(image.path) as picture:
            size = np.rint(np.multiply(picture.size, factor)).astype(int)
            quads = (image.boxes.outlines * size / picture.size).reshape(-1, 8).round(2)
            picture.resize(tuple(size), Image.Resampling.BICUBIC).save(out / f"images/{image.name}.jpg", quality=95)
        rows = zip(quads, image.boxes.labels, image.boxes.difficult, strict=True)
        lines = (f"{' '.join(map(str, quad))} {data.classes[label]} {int(hard)}\n" for quad, label, hard in rows)
        (out / f"labelTxt/{image.name}.txt").write_text("".join(lines))
    return out


def mean(scores: Scores, classes: Sequence[str]) -> float:
    return fmean(scores.classes[name].ap50 for name in classes)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.nwpu, self.ssdd, self.work, self.seed = options.nwpu, options.ssdd, options.work, options.seed

    def path(self, name: str) -> Path:
        return self.work / f"{name}-seed{self.seed}.safetensors"

    def make(self, name: str, minutes: float, *command: object) -> Path:
        """The model, which is trained unless it is there."""
        model = self.path(name)
        if not model.exists():
            shutil.rmtree(model.with_suffix(""), ignore_errors=True)
            start = time.perf_counter()
            words = [*command, "--out", model, "--minutes", minutes, "--seed", self.seed, "--resume"]
            subprocess.run([sys.executable, "-m", "lookdown", *map(str, words)], check=True, stdout=sys.stderr)
            steps = lookdown.load_model(model).spec.branches[-1].recipe["steps"]
            print(f"  {name}: {steps} steps, {time.perf_counter() - start:.0f} s for --minutes {minutes}", flush=True)
        return model

    def score(self, model: Path, val: Path | None = None) -> Scores:
        val, results = val or self.nwpu / "val", model.with_suffix("")
        if not results.exists():
            lookdown.detect(model, val / "images", out=results, format="dota")
        return lookdown.evaluate(results, val)

    def run(self, name: str, minutes: float, *command: object, val: Path | None = None) -> Scores:
        return self.score(self.make(name, minutes, *command), val)

    def base(self) -> Path:
        return self.make("base", 5, "train", subset(self.nwpu / "train", self.work / "old", OLD, empty=True))

    def joint(self) -> str:
        scores = self.run("joint", 10, "train", self.nwpu / "train")
        halves = f"old {mean(scores, OLD):.1f}, new {mean(scores, NEW):.1f}"
        return f"mAP50 {scores.map50:.1f}, mAP75 {scores.map75:.1f}; {halves}"

    def quick(self) -> str:
        scores = self.run("quick", 2, "train", self.nwpu / "train")
        return f"mAP50 {scores.map50:.1f}, mAP75 {scores.map75:.1f}"

    def at_size(self, name: str, factor: float) -> str:
        train, val = (resized(self.nwpu / part, self.work / name / part, factor) for part in ("train", "val"))
        scores, spec = self.run(name, 2, "train", train, val=val), lookdown.load_model(self.path(name)).spec
        return f"mAP50 {scores.map50:.1f}, mAP75 {scores.map75:.1f}; scale {spec.scale}, {spec.pyramids[0].strides}"

    def shrunken(self) -> str:
        return self.at_size("shrunken", 0.25)

    def enlarged(self) -> str:
        return self.at_size("enlarged", 2.5)

    def horizontal(self) -> str:
        self.make("horizontal", 10, "train", self.nwpu / "train.json", "--boxes", "horizontal")
        scores = lookdown.evaluate(self.path("horizontal"), self.nwpu / "val.json")
        return f"mAP50 {scores.map50:.1f}, mAP75 {scores.map75:.1f}"

    def radar(self) -> str:
        scores = self.run("radar", 5, "train", self.ssdd / "train", val=self.ssdd / "val")
        return f"AP50 {scores.map50:.1f}, AP75 {scores.map75:.1f}"

    def extension(self) -> str:
        before = self.score(self.base())
        after = self.run(
            "extended", 3, "extend", self.path("base"), subset(self.nwpu / "train", self.work / "new", NEW)
        )
        return (
            f"old {mean(before, OLD):.2f} -> {mean(after, OLD):.2f}, new {mean(after, NEW):.1f}; "
            f"old objects reported as a new class: {self.confused(self.path('extended')):.1%}"
        )

    def step_by_step(self) -> Scores:
        model = self.base()
        for name in NEW:
            model = self.make(f"step-{name}", 1, "extend", model, subset(self.nwpu / "train", self.work / name, [name]))
        return self.score(model)

    def steps(self) -> str:
        scores = self.step_by_step()
        return f"mAP50 {scores.map50:.1f}; old {mean(scores, OLD):.1f}, new {mean(scores, NEW):.1f}"

    def few(self) -> str:
        """Branches do not affect each other, so each class's step gives its figure with all images."""
        whole, parts = self.step_by_step(), []
        for name in ("basketball-court", "harbor", "vehicle"):
            data = subset(self.nwpu / "train", self.work / f"few-{name}", [name], most=10)
            scores = self.run(f"few-{name}", 1, "extend", self.path("base"), data)
            parts.append(f"{name} {mean(scores, [name]):.1f} of {mean(whole, [name]):.1f}")
        return "; ".join(parts)

    def confused(self, path: Path) -> float:
        """The share of old objects on which a new class is reported, at the default threshold."""
        truth, model = read_dataset(self.nwpu / "val", classes=OLD), lookdown.load_model(path)
        scenes = lookdown.detect(model, *(image.path for image in truth.images)).scenes
        hits = [
            iou(image.boxes.xywha, scene.boxes.xywha[scene.boxes.labels >= len(OLD)]).max(1, initial=0) > 0.5
            for image, scene in zip(truth.images, scenes, strict=True)
        ]
        return float(np.concatenate(hits).mean())


ROWS = {
    "joint": "NWPU, 10 minutes",
    "quick": "NWPU, 2 minutes",
    "shrunken": "NWPU at a quarter of its size, 2 minutes",
    "enlarged": "NWPU at 2.5 times its size, 2 minutes",
    "horizontal": "NWPU's COCO boxes, 10 minutes",
    "radar": "SSDD, 5 minutes",
    "extension": "5+5, base 5 minutes, extension 3",
    "steps": "5+1+1+1+1+1, a minute a step",
    "few": "AP50 of a new class from 10 images, and from all, a minute each",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("nwpu", type=Path)
    parser.add_argument("rows", nargs="*", help=f"some of: {', '.join(ROWS)}; by default all")
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--ssdd", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_intermixed_args()
    for row in options.rows or [row for row in ROWS if options.ssdd or row != "radar"]:
        print(f"{ROWS[row]}: {getattr(Bench(options), row)()}", flush=True)
