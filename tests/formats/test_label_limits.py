"""Damaged and hostile label files give data or our own error."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import labelled as s
from support.labelled import LINE, SAMPLES, make

from lookdown import inspect
from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.read import read_dataset

SPLINTERS = [*"\0\n\r \t\"',;:<>&[]{}-.9é", "nan", "1e999", "9" * 30, "null", "\\ud800", "*a", "!!x"]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 3, 20, 10**6]), st.sampled_from(["", *SPLINTERS])),
    min_size=1,
    max_size=3,
)
VALUES = [None, True, -1, 1e308, 10**400, float("nan"), "", "x" * 300, "\0", [], [[]], [1], {}, {"a": 1}]


def survives(root):
    with suppress(LookdownError):
        data = read_dataset(root, split="train", need_images=False)
        assert all(np.isfinite(image.boxes.xywha).all() for image in data.images)
        assert all(image.boxes.labels.max(initial=-1) < len(data.classes) for image in data.images)


@pytest.mark.parametrize("sample", SAMPLES)
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(edits=EDITS, which=st.integers(0, 1))
def test_damaged_text(sample, edits, which):
    files = dict(SAMPLES[sample][1])
    name = list(files)[which % len(files)]
    for share, cut, splinter in edits:
        at = int(share * len(files[name]))
        files[name] = files[name][:at] + splinter + files[name][at + cut :]
    with tempfile.TemporaryDirectory() as folder:
        survives(make(Path(folder), files | {"a.png": None}))


def swapped(node):
    """Every copy of a JSON value in which one part is replaced by one of `VALUES`."""
    yield from VALUES
    if isinstance(node, dict):
        yield from (node | {key: other} for key in node for other in swapped(node[key]))
    elif isinstance(node, list) and node:
        yield from ([other, *node[1:]] for other in swapped(node[0]))


@pytest.mark.parametrize("sample", ["coco", "labelme", "label-studio", "yolo"])
def test_values_of_the_wrong_kind(tmp_path, sample):
    make(tmp_path, SAMPLES[sample][1] | {"a.png": None})
    name, text = list(SAMPLES[sample][1].items())[-1]
    document = {"path": ".", "train": ["."], "names": ["ship", "court"]} if sample == "yolo" else json.loads(text)
    for other in swapped(document):
        survives(make(tmp_path, {name: json.dumps(other)}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_xml_entities_are_refused(tmp_path, encoding):
    text = '<!DOCTYPE annotation [<!ENTITY e SYSTEM "other.txt">]>' + s.voc(("&e;", s.UPRIGHT[1]))
    with pytest.raises(LookdownError, match="declares XML entities"):
        read_dataset(make(tmp_path, {"a.xml": text.encode(encoding), "a.png": None}))


def test_yaml_tags_and_aliases_are_inert(tmp_path):
    levels = "".join(f"k{i + 1}: &k{i + 1} {{<<: [{', '.join([f'*k{i}'] * 9)}]}}\n" for i in range(30))
    text = f"k0: &k0 {{a: b}}\n{levels}download: !!python/object/apply:os.mkdir [{tmp_path / 'ran'}]\n"
    make(tmp_path, {"a.txt": s.YOLO_LINE, "a.png": None, "data.yaml": f"{text}names: [ship]"})
    assert read_dataset(tmp_path).classes == ("ship",)
    assert not (tmp_path / "ran").exists()
    for bomb in "names: [*k30]", "names: [ship]\ntrain: [*k30]", "names: [ship]\ntrain: .\npath: *k30":
        with pytest.raises(LookdownError, match="wrong kind"):
            read_dataset(make(tmp_path, {"data.yaml": text + bomb}))


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": '{"shapes": ' + "[" * 200_000},
        {"a.xml": "<annotation>" + "<a>" * 200_000},
        {"data.yaml": "names: " + "[" * 200},
    ],
)
def test_deep_nesting_is_refused(tmp_path, files):
    with pytest.raises(LookdownError, match="nested more than 100 levels"):
        read_dataset(make(tmp_path, files))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "x.json").open("wb") as file:
        file.write(s.coco([]).encode())
        file.truncate(limits.COLLECTION_BYTES + 1)
    with pytest.raises(LookdownError, match="larger than 1024 MB"):
        inspect(tmp_path / "x.json")


@pytest.mark.parametrize(("limit", "cause"), [("OBJECTS_PER_IMAGE", "3 objects in one"), ("CLASSES", "3 classes")])
def test_too_many_are_refused(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 3)
    lines = [LINE.replace("ship", name) for name in "abcd"]
    assert len(read_dataset(make(tmp_path, {"a.txt": "".join(lines[:3]), "a.png": None})).classes) == 3
    with pytest.raises(LookdownError, match=f"more than {cause}"):
        read_dataset(make(tmp_path, {"a.txt": "".join(lines)}))
