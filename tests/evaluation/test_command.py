import json

import numpy as np
import pytest
from PIL import Image
from support.models import random_model
from support.painted import PaintedRuntime, paint, painted_spec

import lookdown
from lookdown.cli import main
from lookdown.formats.dota_results import read_results
from lookdown.geometry import corners

SHIP, PLANE = "10 10 50 10 50 30 10 30", "100 80 120 100 100 120 80 100"


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.txt").write_bytes(text.encode())
    return str(folder)


@pytest.fixture
def labels(tmp_path):
    return write(tmp_path / "labelTxt", **{"a": f"{SHIP} ship 0\n{PLANE} plane 0\n", "b 1.é": f"{SHIP} ship 0\n"})


def test_results_are_scored_without_images(tmp_path, labels, capsys):
    ships = f"\ufeffb 1.e\u0301 0.9 {SHIP}\r\n\r\n  a\t8e-1 {PLANE} \r\nother 1 {SHIP}"
    results = write(tmp_path / "results", Task1_Ship=ships, Task1_plane=f"a .5 {PLANE}\n", Task1_tank="")
    main(["evaluate", results, labels, "--json"])
    out, err = capsys.readouterr()
    scores = json.loads(out)
    assert {name: entry["ap50"] for name, entry in scores["classes"].items()} == {"ship": 50, "plane": 100}
    assert (scores["map50"], scores["map75"]) == (75, 75)
    assert "lack: other" in err and "not scored: tank" in err
    main(["evaluate", results, labels, "--voc07", "--classes", "ship"])
    assert capsys.readouterr().out.splitlines()[-1].split() == ["mean", "2", "2", "54.55", "54.55", "54.55"]


def test_task_2_results_meet_horizontal_truth(tmp_path, labels):
    scores = lookdown.evaluate(write(tmp_path / "results", Task2_plane="a 1 80 80 120 120"), labels)
    assert (scores.classes["plane"].ap, scores.classes["ship"].ap) == (100, 0)
    assert "horizontal" in str(scores)


def test_a_class_name_is_unquoted(tmp_path):
    write(tmp_path, **{"Task1_a%2Fb v1.5": f"x 1 {SHIP}", "Task2_c": ""})
    assert read_results(tmp_path).classes == ("a/b v1.5",)


@pytest.mark.parametrize("line", [f"a {SHIP}", f"7 {SHIP}", f"a nan {SHIP}", f"a 0,5 {SHIP}", f"a 1 {SHIP} ship", "#"])
def test_a_bad_line_is_named(tmp_path, labels, line):
    good = f"a 1 {SHIP}\n"
    with pytest.raises(lookdown.LookdownError, match=r"Task1_ship\.txt, line 4: expected `image score x1"):
        lookdown.evaluate(write(tmp_path / "results", Task1_ship=f"{good * 3}{line}\n{good}"), labels)


@pytest.mark.parametrize(
    "files, options, message",
    [
        (None, [], "does not exist"),
        ({"a": f"{SHIP} ship 0"}, [], "holds no Task1_"),
        ({"Task1_boat": f"a 1 {SHIP}"}, [], "(boat) are not among"),
        ({"Task1_ship": f"a.png 1 {SHIP}"}, [], "about the images a.png"),
        ({"Task1_ship": ""}, ["--scale", "2"], "holds results"),
    ],
)
def test_mistakes_get_one_message(tmp_path, labels, capsys, files, options, message):
    if files:
        write(tmp_path / "results", **files)
    with pytest.raises(SystemExit, match="1"):
        main(["evaluate", str(tmp_path / "results"), labels, *options])
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1


def test_a_model_is_run_on_whole_scenes(tmp_path, monkeypatch):
    boxes, classes = np.array([[100, 80, 90, 40, 0.5], [2048, 200, 120, 50, -1], [2900, 90, 60, 60, 0]]), [0, 1, 0]
    (tmp_path / "images").mkdir()
    Image.fromarray(paint(3000, 320, boxes[:2], classes)).save(tmp_path / "images" / "a.png")
    names = ("ship", "harbor")
    lines = [f"{' '.join(map(str, quad.ravel()))} {names[k]}" for quad, k in zip(corners(boxes), classes, strict=True)]
    write(tmp_path / "labelTxt", a="\n".join(lines))
    monkeypatch.setattr("lookdown.inference.runtime.open_runtime", lambda *_: PaintedRuntime(painted_spec(names)))
    scores = lookdown.evaluate(random_model(classes=names), tmp_path)
    assert {name: entry.ap75 for name, entry in scores.classes.items()} == {"ship": 50, "harbor": 100}


def test_plain_and_untidy_files_give_the_same_boxes(tmp_path):
    plain = f"a 0.25 {SHIP}\nb 1e-3 {PLANE}\n"
    for folder, text in (("plain", plain), ("untidy", "\n" + plain.replace(" ", " \t"))):
        write(tmp_path / folder, Task1_ship=text)
        found = read_results(tmp_path / folder).found
        assert [found[name].scores.tolist() for name in "ab"] == [[0.25], [0.001]]
        assert found["b"].quads.ravel().tolist() == list(map(float, PLANE.split()))
