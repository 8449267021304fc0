"""Horizontal training, the methods of extending and the protocol script, end to end."""

import importlib
import json
from pathlib import Path

import pytest
from support.labelled import UCAS, make
from support.shapes import TINY, write_bars

import lookdown
from lookdown.incremental.extension import _recipe
from lookdown.training.options import Options
from lookdown.training.presets import PRESETS, change


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
        yield importlib.import_module("papers")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bars")
    write_bars(folder / "train", ("red", "green", "blue"), images=5, side=128)
    write_bars(folder / "val", ("red", "green", "blue"), images=2, seed=1, side=128)
    return folder


@pytest.fixture(scope="module")
def horizontal(data, tmp_path_factory):
    """Trained on labels that have no orientation."""
    folder = tmp_path_factory.mktemp("horizontal")
    rows = ["image_path,xmin,ymin,xmax,ymax,label"]
    source = Options(data=data, out=folder, classes=["red", "green"]).read_training()
    for image in source.images:
        for bounds, label in zip(image.boxes.bounds, image.boxes.labels, strict=True):
            rows.append(",".join(map(str, [image.path, *bounds, source.classes[label]])))
    (labels := folder / "labels.csv").write_text("\n".join(rows))
    settings = [*TINY, "calibrate=false", "crops.size=96", "crops.mosaic=false", "crops.turns=1", "crops.zoom=1"]
    settings += ["crops.colour=0", "schedule.rate=0.01"]
    return lookdown.train(
        labels, folder / "m.safetensors", weights="random", set=settings, epochs=40, scale=0.75, val=labels
    )


def test_labels_without_orientation_give_a_horizontal_model_that_learns(horizontal):
    assert horizontal.spec.branches[0].head.kind == "light-gfl"
    assert horizontal.scores.map50 > 70, horizontal.scores


@pytest.mark.parametrize(("method", "branches"), [("private", 2), ("erd", 1), ("mds-dist", 2)])
def test_each_method_extends_it(horizontal, data, tmp_path, method, branches):
    settings = ["crops.size=96", "calibrate=false", "schedule.rate=0.0005"]
    model = lookdown.extend(horizontal, data, tmp_path / "m.safetensors", method=method, epochs=1, set=settings)
    assert (model.classes, len(model.spec.branches)) == ((*horizontal.classes, "blue"), branches)
    assert model.scores.classes["red"].ap50 == pytest.approx(model.before.classes["red"].ap50, abs=15)
    stem = "backbone.net.blocks.3.0.pw_exp"
    assert (model.weights[f"{stem}.bn.running_mean"] == horizontal.weights[f"{stem}.bn.running_mean"]).all()
    assert (model.weights[f"{stem}.conv.weight"] == horizontal.weights[f"{stem}.conv.weight"]).all() == (
        method == "private"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ewc"}, "Unknown method"),
        ({"set": ["distil.k1=1"]}, "does not distil"),
        ({"method": "erd", "set": ["head.width=8"]}, "share the model's head"),
        ({"set": ["head.kind=sparse-points"]}, "all horizontal"),
        ({"splits": "train,test"}, "no test split"),
    ],
)
def test_a_mistake_in_extending_is_named(horizontal, data, tmp_path, options, message):
    with pytest.raises(lookdown.LookdownError, match=message):
        lookdown.extend(horizontal, data, tmp_path / "m.safetensors", epochs=1, **options)


def test_a_papers_head_is_not_swapped_unasked(data, tmp_path):
    with pytest.raises(lookdown.LookdownError, match="cannot give oriented boxes"):
        lookdown.train(data, tmp_path / "m.safetensors", preset="gfl-r50", boxes="oriented")


def test_a_step_keeps_the_images_of_its_classes_from_several_splits(tmp_path):
    write_bars(tmp_path / "train", ("red",), ("red",), images=3, side=64)
    write_bars(tmp_path / "val", ("blue",), ("blue",), images=2, side=64)
    (tmp_path / "train/labelTxt/0.txt").write_text("")
    for keep, count in ("all", 5), ("holding", 2), ("holding-or-empty", 3):
        options = Options(data=tmp_path, out=tmp_path, classes=["Blue"], splits=["train", "val"], keep=keep)
        images = options.read_training().images
        assert (len({image.name for image in images}), sum(len(image.boxes) for image in images)) == (count, 2)
    assert options.read_validation(horizontal=False) is None  # it was trained on


def test_every_row_is_a_recipe_of_its_own(script, horizontal):
    rows = {
        name: row
        for tables in (script.INCREMENTAL, script.ORIENTED)
        for t in tables.values()
        for name, row in t.items()
    }
    recipes = {
        _recipe(horizontal, row.method, row.settings, False)
        if row.method
        else change(PRESETS[row.preset], row.settings)
        for row in rows.values()
    }
    assert len(recipes) == len(rows) > 35
    assert all(set(protocol.printed) <= set(rows) for protocol in script.PROTOCOLS.values())
    assert change(PRESETS["default"], script.light_settings("sgr-r50")).losses == PRESETS["sgr-r50"].losses


def test_the_script_prints_diffs_and_repeats_no_finished_row(script, data, tmp_path, capsys, monkeypatch):
    protocol = importlib.import_module("paper_rows").Protocol(("train",), "val", ("red", "green"), ("blue",))
    monkeypatch.setitem(script.PROTOCOLS, "bars", protocol)
    monkeypatch.setattr(
        script, "predict_dataset", lambda m, d: lookdown.evaluation.predict_dataset(m, d, runtime="torch")
    )
    words = [str(data), "bars", "joint", "finetune", "--work", str(tmp_path), "--epochs", "1", "--weights", "random"]
    words += [
        "--backbone",
        "test_resnet",
        *(f"--set={s}" for s in ("pyramid.width=8", "head.width=8", "crops.size=160")),
    ]
    script.main(words)
    assert len(list(tmp_path.glob("*.safetensors"))) == 3
    for name, scores in ("joint", (80, 70, 60)), ("finetune", (50, 20, 64)):
        next(tmp_path.glob(f"{name}-*.json")).write_text(
            json.dumps(dict(zip(("red", "green", "blue"), scores, strict=True)))
        )
    capsys.readouterr()
    script.main(words)
    assert "| finetune | 35.00 | -40.00 | 64.00 | +4.00 |" in capsys.readouterr().out


def test_ucas_aod_gets_the_papers_shares(script, tmp_path):
    names = [f"{folder}/P{number:04}" for folder in ("CAR", "PLANE") for number in range(10)]
    make(tmp_path / "data", {f"{name}.{kind}": text for name in names for kind, text in (("png", None), ("txt", UCAS))})
    split = script.split_ucas(tmp_path / "data", tmp_path / "split")
    parts = [script.read_dataset(split, split=name) for name in ("train", "val", "test")]
    assert [(len(part.images), set(part.classes)) for part in parts] == [(n, {"car", "airplane"}) for n in (10, 4, 6)]
