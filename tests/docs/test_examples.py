"""Runs the manual: each page's `lookdown` commands and Python blocks, in order, in a folder of its own.

The files that an example takes for granted are generated under the names that it uses. Training is cut to a few steps
of a tiny network, without the download. Everything else runs as it is written.
"""

import functools
import re
import shlex
import shutil
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
from markdown_it import MarkdownIt
from support.rasters import on_map, write_layer, write_raster
from support.shapes import TINY, write_bars

import lookdown
from lookdown.cli import main
from lookdown.formats.read import read_dataset
from lookdown.training import job, presets

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]
STEPS = 4

PARSED_ONLY = {
    "--ray head-node": "needs a cluster",
    "torchrun": "needs several GPUs; tests/training runs it on CPU processes",
}
"""Commands that hold one of these go through the argument parser, but do not run."""

GIVEN = {
    "old": ["my-labels", "more-labels", "other-labels", "my-other-labels", "data/val", "DATA"],
    "new": ["new-labels", "NEW_DATA"],
    "model.safetensors": ["model.safetensors", "base.safetensors", "first.safetensors"],
    "starter.safetensors": ["models/starter.safetensors"],
    "scene.tif": ["scene.tif", "ortho.tif", "my.tif"],
    "photo.jpg": ["photo.jpg"],
    "rasters": ["scenes", "flights"],
    "old/images": ["photos"],
    "archive": ["archive"],
    "urls.txt": ["urls.txt"],
    "objects.gpkg": ["trees.gpkg"],
    "area.gpkg": ["searched.gpkg", "checked.gpkg"],
    "results": ["results"],
}
"""The names under which examples may ask for each generated file or folder."""


def examples(page):
    """(place, code, words): a command has its words after `lookdown`, and a Python block has None."""
    for block in MarkdownIt().parse(page.read_text("utf-8")):
        if block.type in ("fence", "code_block"):
            place = f"{page.name}:{block.map[0] + 1}"
            if block.info == "python":
                yield place, block.content, None
                continue
            for code in re.split(r"\n|&&", block.content.replace("\\\n", " ")):
                if command := re.match(r"\s*(?:\S.* -m )?lookdown (.*)", code):
                    yield place, code.strip(), shlex.split(command[1], comments=True)


def write_labelled(folder, names, **options):
    """Coloured bars, of which those in `names` are labelled, under the name that it gives their colour."""
    for file in (write_bars(folder, tuple(names), **options) / "labelTxt").iterdir():
        file.write_text(re.sub("[a-z]+", lambda colour: names[colour[0]], file.read_text()))
    return folder


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    """The folder that holds the keys of `GIVEN`. The model has learnt enough to find objects."""
    folder, known = tmp_path_factory.mktemp("stock"), {"red": "ship", "green": "harbor"}
    old = write_labelled(folder / "old", known)
    write_labelled(folder / "new", {"blue": "pool"}, images=4, seed=1)
    model = lookdown.train(old, folder / "model.safetensors", epochs=10, weights="random", set=TINY, resolution=0.5)
    shutil.copy(ROOT / "models/starter.safetensors", folder / "starter.safetensors")
    lookdown.detect(model, old / "images", out=folder / "results", format="dota")

    first = read_dataset(old).images[0]
    pixels = cv2.imread(first.path)
    cv2.imwrite(str(folder / "photo.jpg"), pixels)
    scene = np.full((1000, 1300, 3), 110, np.uint8)
    scene[:192, :192] = scene[768:960, 1104:1296] = pixels[..., ::-1]
    write_raster(folder / "scene.tif", scene)
    for name, driver in ("rasters/a.tif", "GTiff"), ("archive/2020/b.jp2", "JP2OpenJPEG"):
        (folder / name).parent.mkdir(parents=True)
        write_raster(folder / name, pixels[..., ::-1], driver=driver)
    (folder / "urls.txt").write_text(f"{folder / 'photo.jpg'}\n")
    write_layer(folder / "objects.gpkg", on_map(shapely.polygons(first.boxes.corners)))
    write_layer(folder / "area.gpkg", on_map([shapely.box(0, 0, 192, 192)]))
    return folder


@pytest.fixture
def brief(stock, monkeypatch):
    """Every preset is tiny, and every budget is a few steps."""
    plan = job.plan_budget
    monkeypatch.setattr(job, "plan_budget", lambda *given: replace(plan(*given), steps=STEPS, seconds=None))
    monkeypatch.setattr("lookdown.model.backbone.Backbone.load_pretrained", lambda *_: None)
    for name, preset in presets.PRESETS.items():
        monkeypatch.setitem(presets.PRESETS, name, presets.change(preset, [*TINY, "pyramid.width=32", "crops.batch=2"]))


def supply(code, stock):
    """Put in place what an example reads, unless an earlier one has made it.

    The model is put there even then, since one of a few steps finds nothing.
    """
    for source, names in GIVEN.items():
        for name in names:
            is_read = re.search(rf"(?<!--out)[ \"]{re.escape(name)}(?![\w.-])", code)
            if is_read and (source == "model.safetensors" or not Path(name).exists()):
                Path(name).parent.mkdir(exist_ok=True)
                (shutil.copytree if (stock / source).is_dir() else shutil.copy)(stock / source, name)


def parse(words):
    """Give a command to the real parser, with nothing behind its function's signature."""
    module, calls = import_module(f"lookdown.commands.{words[0]}"), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, words[0], functools.wraps(getattr(module, words[0]))(lambda *a, **k: calls.append(a)))
        main(words)
    assert calls


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_a_page_s_examples_run_in_order(page, stock, brief, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for place, code, words in examples(page):
        print(f"{place}: {code}")
        if words and any(mark in code for mark in PARSED_ONLY):
            parse(words)
            continue
        supply(code, stock)
        if words is None:
            exec(compile(code, place, "exec"), names)
            continue
        main(words)
        for option, value in pairwise(words):
            assert option not in ("--out", "--report", "--sheet") or Path(value).exists()


def test_every_exception_is_still_needed():
    commands = [code for page in PAGES for _, code, words in examples(page) if words]
    assert [mark for mark in PARSED_ONLY if not any(mark in code for code in commands)] == []


def test_an_unknown_option_does_not_pass_the_parser():
    with pytest.raises(SystemExit):
        parse(["detect", "model.safetensors", "scene.tif", "--rays", "head-node:6379"])
