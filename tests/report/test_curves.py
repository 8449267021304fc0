from xml.etree import ElementTree

import pytest
from support.painted import painted_spec

from lookdown.commands.learning import checked, with_curves
from lookdown.training.history import Mark
from lookdown.training.result import Trained

HISTORY = (Mark(10, 1.0, 0.002, {"class": 3.0}), Mark(20, 75.5, 0.0, {"class": 1.0, "box": 0.0}))


def finish(out, history=HISTORY, **options):
    with_curves(Trained(painted_spec(), {}, out, history=history), checked("data", out, options))


def test_the_curves_show_the_history(tmp_path):
    finish(tmp_path / "a&b.v2.safetensors")
    picture = ElementTree.parse(tmp_path / "a&b.v2.curves.svg")
    words = [text.text for text in picture.findall(".//{*}text")]
    assert words[0] == "a&b.v2.safetensors: 20 steps in 1:15"
    assert [word for word in words if word.startswith("l")] == ["loss", "loss: class", "loss: box", "learning rate"]
    lines = [line.get("points").split() for line in picture.findall(".//{*}polyline")]
    assert lines[0] == ["130.0,0.0", "260.0,106.7"]  # 3 and 1 on an axis of 3, which is 160 high
    assert lines[2:] == [["130.0,160.0", "260.0,160.0"], ["130.0,0.0", "260.0,160.0"]]


def test_only_our_own_picture_is_replaced_unasked(tmp_path, capsys):
    model, picture = tmp_path / "a.safetensors", tmp_path / "a.curves.svg"
    picture.write_text("<svg/>")
    finish(model)
    assert picture.read_text() == "<svg/>"
    assert "not its learning curves" in capsys.readouterr().err
    finish(model, overwrite=True)
    finish(model, HISTORY[:1])
    assert "10 steps" in picture.read_text()


@pytest.mark.parametrize(("rank", "history"), [(1, HISTORY), (0, ())])
def test_other_ranks_and_reloaded_runs_draw_nothing(tmp_path, monkeypatch, rank, history):
    monkeypatch.setattr("lookdown.training.ranks.rank", lambda: rank)
    finish(tmp_path / "a.safetensors", history)
    assert not list(tmp_path.iterdir())
