"""Writing labels and reading them back."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
import rasterio
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from support.labelled import LINE, SAMPLES, SHIP, expected, make, objects

from lookdown import LookdownError, convert
from lookdown.cli import main
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.labels.page import Style
from lookdown.formats.read import read_dataset, read_splits
from lookdown.formats.write import LABEL_FORMATS, pages_of, write_labels
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster

CLASSES = "no", "tennis court", "bâteau", '<a href="x">&', "=1+1", "../up", "747"
BOX = st.tuples(st.floats(-5, 205), st.floats(-5, 105), st.floats(2, 80), st.floats(2, 80), st.floats(-7, 7))
OBJECT = st.tuples(BOX, st.integers(0, len(CLASSES) - 1), st.booleans())


@pytest.mark.parametrize("format", LABEL_FORMATS)
@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(drawn=st.lists(OBJECT, min_size=1, max_size=6), kind=st.sampled_from(["rectangles", "quads", "upright"]))
def test_a_round_trip_keeps_every_corner(format, drawn, kind):
    xywha, labels, difficult = zip(*drawn, strict=True)
    boxes = Boxes(xywha, labels, difficult=difficult)
    if kind == "quads":
        boxes = Boxes.from_quads(boxes.corners + np.eye(4, 2) * 0.4, labels, difficult=difficult)
    boxes = boxes.upright() if kind == "upright" else boxes
    with tempfile.TemporaryDirectory() as folder:
        root = make(Path(folder), {"in/é 1.2.png": None, "in/empty.JPG": (30, 40)})
        images = [
            LabelledImage("é 1.2", f"{root}/in/é 1.2.png", boxes),
            LabelledImage("empty", f"{root}/in/empty.JPG", boxes[:0]),
        ]
        pages = pages_of(Dataset(CLASSES, tuple(images), ""))
        write_labels({"": pages}, Style(CLASSES, kind != "upright"), root / "out", format)
        data = read_dataset(root / "out")
        found = {image.name: image for image in data.images}
        assert all(Path(found[image.name].path).samefile(image.path) for image in images)
    back = found["é 1.2"].boxes
    assert (data.format, len(found), len(found["empty"].boxes)) == (format, 2, 0)
    assert [data.classes[label] for label in back.labels] == [CLASSES[label] for label in labels]
    assert np.linalg.norm(boxes.outlines[:, :, None] - back.outlines[:, None], axis=-1).min(axis=2).max() < 0.1
    assert format == "yolo" or tuple(back.difficult) == difficult
    assert format == "dota" or kind != "upright" or not data.oriented


@pytest.fixture
def split_set(tmp_path):
    files = {"train/a.txt": LINE + LINE.replace("ship", "plane"), "val/a.txt": LINE.replace("ship 0", "Ship 1")}
    return make(tmp_path / "set", files | {"train/a.png": None, "val/a.png": None})


@pytest.mark.parametrize("format", [*LABEL_FORMATS, "csv"])
def test_splits_stay_apart_and_share_their_classes(split_set, tmp_path, format, capsys):
    main(["convert", str(split_set), "--out", str(tmp_path / "out"), "--format", format])
    said = capsys.readouterr()
    assert "3 objects of 2 images" in said.out
    assert ("Difficult objects" in said.err) == (format in ("yolo", "csv"))
    splits = read_splits(tmp_path / "out")
    assert {split: [name for name, _ in objects(data)] for split, data in splits.items()} == {
        "train": ["plane", "ship"],
        "val": ["ship"],
    }
    assert Path(splits["val"].images[0].path).samefile(split_set / "val/a.png")


def test_the_files_are_what_other_tools_expect(split_set, tmp_path):
    convert(split_set / "train", out=tmp_path / "dota", format="DOTA", classes="ship")
    assert (tmp_path / "dota/labelTxt/a.txt").read_text() == LINE
    convert(split_set, out=tmp_path / "yolo", format="yolo")
    numbers = [float(word) for word in (tmp_path / "yolo/val/labels/a.txt").read_text().split()]
    assert numbers == [1, *(np.array(SHIP) / (200, 100)).ravel()]
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text()) == {
        "train": "train/images",
        "val": "val/images",
        "names": {0: "plane", 1: "ship"},
    }
    convert(split_set / "val", out=tmp_path / "val.json")
    document = json.loads((tmp_path / "val.json").read_text())
    assert document["images"] == [{"id": 1, "file_name": "set/val/a.png", "width": 200, "height": 100}]
    assert [(one["bbox"], one["area"]) for one in document["annotations"]] == [([77, 31, 46, 38], 500)]


@pytest.fixture
def on_map(tmp_path):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
    make(tmp_path / "set", SAMPLES["dota"][1])
    with rasterio.open(tmp_path / "set/a.tif", "w", "GTiff", 200, 100, 1, dtype="uint8", **place) as raster:
        raster.write(np.ones((1, 100, 200), np.uint8))
    return tmp_path / "set"


def test_labels_go_to_the_map_and_come_back(on_map, tmp_path):
    for suffix in "gpkg", "geojson":
        convert(on_map, out=tmp_path / f"map.{suffix}")
        convert(tmp_path / f"map.{suffix}", images=on_map, out=tmp_path / suffix, format="voc")
        assert objects(read_dataset(tmp_path / suffix)) == expected("dota")


def test_a_linked_image_keeps_its_world_file(tmp_path):
    make(tmp_path, {"set/a.txt": LINE, "set/a.png": None, "set/a.pgw": "2\n0\n0\n-2\n101\n499\n"})
    convert(tmp_path / "set", out=tmp_path / "out", format="dota")
    with open_raster(tmp_path / "out/images/a.png") as raster:
        assert raster.georeference.to_map(np.zeros(2)).tolist() == [100, 500]


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ("set", {"out": "all.json"}, "one file would mix"),
        ("set", {"out": "out"}, "tells no format"),
        ("set", {"out": "out", "format": "tfrecord"}, "unknown"),
        ("set", {"out": "out.json", "format": "yolo"}, "asks for coco"),
        ("set", {"out": "set", "format": "dota", "overwrite": True}, "also an input"),
        ("set", {"out": "out", "format": "dota", "classes": "boat"}, "plane, ship"),
        ("set/train", {"out": "old", "format": "dota"}, "--overwrite"),
        ("set/train", {"out": "old", "format": "dota", "overwrite": True}, "another image of that name"),
        ("old/labelTxt", {"out": "old", "format": "dota", "overwrite": True}, "written over"),
        ("bare", {"out": "out", "format": "yolo"}, "needs the size"),
    ],
)
def test_a_refusal_changes_no_file(split_set, tmp_path, data, options, cause):
    before = snapshot(make(tmp_path, {"old/labelTxt/a.txt": LINE * 3, "old/images/a.png": None, "bare/z.txt": LINE}))
    with pytest.raises(LookdownError, match=cause):
        convert(tmp_path / data, **options | {"out": tmp_path / options["out"]})
    assert snapshot(tmp_path) == before


def test_an_area_limits_labels_that_are_in_pixels(on_map, tmp_path):
    ground = [[500_000, 5_000_000], [500_025, 5_000_000], [500_025, 4_999_950], [500_000, 4_999_950]]
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    feature = {
        "type": "Feature",
        "properties": {},
        "geometry": {"type": "Polygon", "coordinates": [[*ground, ground[0]]]},
    }
    make(tmp_path, {"area.geojson": json.dumps({"type": "FeatureCollection", "crs": crs, "features": [feature]})})
    data = read_dataset(on_map, area=tmp_path / "area.geojson")
    assert objects(data) == expected("dota")[1:]
    assert data.images[0].area.bounds == pytest.approx((0, 0, 50, 100))
    assert data.notes == ("Skipped objects outside --area (1): a",)


def test_a_stated_size_serves_where_the_image_is_missing(tmp_path):
    convert(make(tmp_path / "set", SAMPLES["coco"][1]), out=tmp_path / "out", format="yolo")
    assert objects(read_dataset(make(tmp_path / "out", {"images/a.png": None}))) == expected("coco")
