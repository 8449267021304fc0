"""Train, extend, detect and evaluate, through the command line."""

import json

import numpy as np
import pytest
from support.models import random_model
from support.shapes import TINY, TINY_FLAGS, write_bars

import lookdown
from lookdown.cli import main


def run(*words):
    main([str(word) for word in words])


@pytest.fixture(scope="module")
def base(bars, tmp_path_factory):
    out = tmp_path_factory.mktemp("base") / "base.safetensors"
    run("train", bars, "--out", out, "--epochs", 14, *TINY_FLAGS)
    return out


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    return write_bars(tmp_path_factory.mktemp("unseen"), ("red", "green", "blue"), images=4, seed=9)


def test_a_trained_model_finds_unseen_objects(base, unseen, tmp_path, capsys):
    run("evaluate", base, unseen, "--classes", "red,green", "--json")
    assert json.loads(capsys.readouterr().out)["map50"] > 85
    run("detect", base, unseen / "images", "--out", tmp_path / "found.geojson")
    found = json.loads((tmp_path / "found.geojson").read_text())["features"]
    labels = "".join(path.read_text() for path in (unseen / "labelTxt").iterdir())
    assert len(found) == pytest.approx(labels.count("red") + labels.count("green"), rel=0.2)
    assert {path.name for path in base.parent.iterdir()} == {base.name, "base.curves.svg"}


def test_extending_learns_the_new_class_and_changes_nothing_old(base, unseen, tmp_path, capsys):
    data = write_bars(tmp_path / "new", ("blue", "red"), seed=1)
    settings = [setting for setting in TINY if setting.startswith("crops")]
    model = lookdown.extend(base, data, tmp_path / "b.safetensors", val=unseen, epochs=10, set=settings)
    assert "already knows red (" in capsys.readouterr().err
    assert model.classes[2:] == ("blue",)
    assert model.scores.classes["blue"].ap50 > 70
    assert all(model.scores.classes[name] == model.before.classes[name] for name in ("red", "green"))
    assert all(np.array_equal(old, model.weights[name]) for name, old in lookdown.load_model(base).weights.items())
    assert "before and after" in str(model)
    assert [branch.likeness for branch in model.spec.branches] == [False, True]


def test_fine_tuning_matches_classes_by_name(base, unseen, tmp_path, capsys):
    data = write_bars(tmp_path / "data", ("red", "blue"), seed=2)
    settings = [*TINY, "schedule.rate=1e-30"]
    model = lookdown.train(data, tmp_path / "m.safetensors", from_=base, epochs=1, set=settings)
    assert "will not find green" in capsys.readouterr().err
    old = lookdown.load_model(base)
    rows = [each.weights["heads.0.classify.weight"][each.classes.index("red")] for each in (model, old)]
    assert np.array_equal(*rows)


@pytest.mark.parametrize("command", ["extend", "train"])
def test_a_model_made_from_another_keeps_its_terms_but_not_its_scores(command, bars, tmp_path):
    parent = random_model(card={"Terms": "Research only.", "Scores": "99"})
    out = tmp_path / "m.safetensors"
    options = {"epochs": 1, "set": ["crops.size=64", "calibrate=false"]}
    if command == "extend":
        lookdown.extend(parent, bars, out, **options)
    else:
        lookdown.train(bars, out, from_=parent, **options)
    assert lookdown.load_model(out).spec.card == {"Terms": "Research only."}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train {missing} --out {out}", "missing"),
        ("train {bars} --out {base}", "--overwrite"),
        ("train {bars} --out {out} --classes red,purple", "green"),
        ("train {bars} --out {out} --minutes 1 --epochs 1", "only one"),
        ("train {bars} --out {out} --minutes 0", "above zero"),
        ("train {bars} --out {out} --set schedule.rat=1", "rate"),
        ("train {bars} --out {out} --backbone hf-hub:some/where", "Unknown backbone"),
        ("extend {base} {bars} --out {base} --overwrite", "also an input"),
        ("extend {base} {bars} --out {out}", "no class that is new"),
        ("extend {bars}/images/0.png {bars} --out {out}", "not a model"),
    ],
)
def test_a_mistake_gets_one_message_and_harms_nothing(base, bars, tmp_path, capsys, words, message):
    before = base.read_bytes()
    paths = {"bars": bars, "base": base, "missing": tmp_path / "missing", "out": tmp_path / "out.safetensors"}
    with pytest.raises(SystemExit, match="1"):
        run(*(word.format(**paths) for word in words.split()))
    printed = capsys.readouterr()
    assert printed.err.count("Error:") == 1
    assert message in printed.err.split("Error:")[1]
    assert not printed.out
    assert base.read_bytes() == before
    assert not list(tmp_path.iterdir())
