"""Rerun rows of either paper's tables, and print them.

    python benchmarks/papers.py DATA PROTOCOL [TABLE_OR_ROW ...] --work DIR [--light] [--minutes M | --epochs N]

Each row is one `lookdown` command, which is shown as it starts. Models and scores stay in DIR under a hash of their
command: running the script again goes on where it was interrupted, and finished rows cost nothing.
"""

import argparse
import hashlib
import json
import random
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from paper_rows import INCREMENTAL, ORIENTED, PROTOCOLS, Row
from paper_tables import Runs, tables

import lookdown
from lookdown.cli import main as run_command
from lookdown.evaluation import predict_dataset, score
from lookdown.files import atomic
from lookdown.formats.layout import find_parts
from lookdown.formats.names import class_key
from lookdown.formats.read import read_dataset
from lookdown.messages import say
from lookdown.training.presets import DEFAULT, PRESETS

BASE = Row("gfl-r50")


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.protocol, self.data = options, PROTOCOLS[options.protocol], options.data.absolute()
        if not self.data.is_dir():
            raise lookdown.LookdownError(f"{self.data} is not a folder. Give the data set as it is distributed.")
        offered = find_parts(self.data)
        if options.protocol == "ucas-aod" and list(offered) == [""]:
            self.data = split_ucas(self.data, options.work / "ucas-aod")
            offered = find_parts(self.data)
        wanted = ("train", "val") if options.submit else self.protocol.train
        self.splits = ("trainval",) if "val" in wanted and "trainval" in offered else wanted
        if missing := [split for split in (*self.splits, self.protocol.test) if split not in offered]:
            raise lookdown.LookdownError(f"{self.data} has no {missing[0]} split, which {options.protocol} needs.")

    def command(self, name: str, row: Row, seed: int) -> tuple[list[str], Path]:
        """The row's command, and the model that it writes."""
        options, protocol = self.options, self.protocol
        words, settings = [str(self.data), "--splits", ",".join(self.splits), "--seed", str(seed)], []
        if row.method:
            base = self.command("base", BASE, options.seeds[0])[1]
            words = ["extend", str(base), *words, "--method", row.method, "--keep", "holding"]
            words += ["--classes", ",".join(protocol.new)]
        else:
            assert row.preset is not None
            preset = "sgr-r50" if protocol.old and options.oriented else row.preset
            words = ["train", *words, "--preset", "default" if options.light else preset]
            words += ["--boxes", "horizontal" if protocol.old and not options.oriented else "oriented"]
            words += ["--backbone", options.backbone] if options.backbone else []
            words += ["--weights", options.weights] if options.weights else []
            if name == "base":
                words += ["--classes", ",".join(protocol.old), "--keep", protocol.base_images]
            elif protocol.old:
                words += ["--classes", ",".join(protocol.old + protocol.new)]
            if options.light and not protocol.old:
                settings += light_settings(preset)
            elif not options.light:
                words += ["--scale", str(protocol.scale)]
        settings += ["calibrate=false"] if options.light else protocol.settings
        settings += [*row.settings, *options.set, *(options.extend_set if row.method else ())]
        epochs = options.epochs or protocol.epochs
        words += ["--minutes", str(options.minutes)] if options.minutes else ["--epochs", str(epochs)] if epochs else []
        words += [word for setting in settings for word in ("--set", setting)]
        out = options.work / f"{name}-{hashlib.sha256(repr(words).encode()).hexdigest()[:8]}.safetensors"
        return [*words, "--out", str(out), "--resume"], out

    def result(self, name: str, row: Row, seed: int) -> dict[str, float]:
        """AP50 by class; nothing in a dry run, or where the test labels are private."""
        words, out = self.command(name, row, seed)
        say(f"$ lookdown {shlex.join(words)}")
        if self.options.dry_run:
            return {}
        if not out.exists():
            run_command(words)
        if self.options.submit:
            if name != "base" and not out.with_suffix("").exists():
                say(str(lookdown.detect(out, self.data / "test", out=out.with_suffix(""), format="dota", resume=True)))
            return {}
        scores = out.with_suffix(".json")
        if not scores.exists():
            model = lookdown.load_model(out)
            truth = read_dataset(self.data, split=self.protocol.test, horizontal=not model.spec.oriented)
            found = score(truth, predict_dataset(model, truth), model.classes, voc07=self.protocol.voc07)
            with atomic(scores) as scratch:
                scratch.write_text(json.dumps({class_key(n): c.ap50 for n, c in found.classes.items() if c.known}))
        return json.loads(scores.read_text())


def light_settings(preset: str) -> list[str]:
    """A paper's head, losses and assigner, on the default's backbone, pyramid, crops and optimiser."""
    paper = PRESETS[preset]
    if paper.backbone != PRESETS["sgr-r50"].backbone:
        raise lookdown.LookdownError(f"The row {preset} is about its backbone, so it has no --light form.")
    losses = [f"losses.{name}={str(value).lower()}" for name, value in asdict(paper.losses).items()]
    return [f"head.kind={paper.head.kind}", f"head.width={DEFAULT.pyramid.width}", "head.depth=1", *losses]


def split_ucas(data: Path, out: Path) -> Path:
    """UCAS-AOD has no official split, so link its files into a seeded one of the paper's 5:2:3."""
    for folder in "CAR", "PLANE":
        labels = sorted((data / folder).glob("*.txt"))
        random.Random(0).shuffle(labels)
        for number, label in enumerate(labels):
            share = number / len(labels)
            place = out / ("train" if share < 0.5 else "val" if share < 0.7 else "test") / folder
            place.mkdir(parents=True, exist_ok=True)
            for file in label.parent.glob(f"{label.stem}.*"):
                if not (place / file.name).is_symlink():
                    (place / file.name).symlink_to(file)
    return out


def parse(arguments: list[str] | None) -> tuple[argparse.Namespace, dict[str, Row]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("protocol", choices=PROTOCOLS)
    groups = f"incremental: {', '.join(INCREMENTAL)}; oriented: {', '.join(ORIENTED)}"
    parser.add_argument("rows", nargs="*", default=["methods"], help=f"single rows, or tables and sweeps ({groups})")
    parser.add_argument("--work", type=lambda text: Path(text).absolute(), required=True)
    parser.add_argument("--light", action="store_true", help="the default's backbone, pyramid, crops and optimiser")
    parser.add_argument("--oriented", action="store_true", help="run an incremental protocol on the point head")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=float, help="for each row")
    budget.add_argument("--epochs", type=int, help="for each row")
    parser.add_argument("--seeds", type=int, nargs="+", default=[42], help="the base model has the first")
    parser.add_argument("--backbone")
    parser.add_argument("--weights")
    parser.add_argument("--set", action="append", default=[], help="a change to every row's recipe")
    parser.add_argument("--extend-set", action="append", default=[], help="a change to every extension's recipe")
    parser.add_argument("--submit", action="store_true", help="DOTA: train on train and val, write results for test/")
    parser.add_argument("--dry-run", action="store_true", help="only show the commands")
    options = parser.parse_intermixed_args(arguments)
    if options.submit and not options.protocol.startswith("dota"):
        parser.error("--submit is for DOTA, whose test labels are private")
    groups = INCREMENTAL if PROTOCOLS[options.protocol].old else ORIENTED
    known = {name: {name: row} for group in groups.values() for name, row in group.items()} | groups
    if unknown := [name for name in options.rows if name not in known]:
        parser.error(f"{options.protocol} has no {unknown[0]}. Choose among: {', '.join(known)}")
    return options, {name: row for choice in options.rows for name, row in known[choice].items()}


def main(arguments: list[str] | None = None) -> None:
    options, rows = parse(arguments)
    experiment = Experiment(options)
    results: dict[str, Runs] = {}
    if any(row.method for row in rows.values()):
        results["base"] = [experiment.result("base", BASE, options.seeds[0])]
    for name, row in rows.items():
        results[name] = [experiment.result(name, row, seed) for seed in options.seeds]
    if not options.dry_run and not options.submit:
        print(tables(experiment.protocol, results))


if __name__ == "__main__":
    try:
        main()
    except lookdown.LookdownError as error:
        sys.exit(f"Error: {error}")
