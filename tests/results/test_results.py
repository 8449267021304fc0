import csv
import json
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow.parquet
import pyogrio
import pytest
import rasterio.warp
import shapely
from PIL import Image
from support.rasters import GRID, UTM, texture, write_raster

import lookdown.formats.results.scene
from lookdown.errors import LookdownError
from lookdown.formats.read import read_dataset
from lookdown.formats.results import SceneResult, check_results_output, write_results
from lookdown.geometry import Boxes, paired_iou
from lookdown.imagery import Georeference, open_raster

# The first points north-east, the second north.
BOXES = Boxes([[100, 60, 40, 10, -np.pi / 4], [200, 150, 8, 30, 0]], [0, 1], [0.9, 0.25])
SCENE = SceneResult("a 1%", "a.tif", 300, 200, Georeference(UTM, tuple(GRID)[:6]), BOXES, ("ship", "é"))
PHOTO = replace(SCENE, name="photo", georeference=None)
LAYERS = ["a.geojson", "a.gpkg", "a.parquet"]
OUTPUTS = [*((name, None) for name in LAYERS), ("a.csv", None), ("a.json", "coco"), ("a.xml", "cvat")]
OUTPUTS += [("out", format) for format in ("yolo", "voc", "labelme", "dota-labels", "dota", "dota-task2")]


def written(path, *scenes):
    """The CRS, shapes and columns, as other software reads them."""
    write_results(iter(scenes), path)
    if path.suffix == ".parquet":
        table = pyarrow.parquet.read_table(path)
        crs = json.loads(table.schema.metadata[b"geo"])["columns"]["geometry"]["crs"]
        crs = crs and rasterio.CRS.from_user_input(json.dumps(crs)).to_string()
        return crs, shapely.from_wkb(table["geometry"].to_pylist()), table.to_pydict()
    meta, _, shapes, values = pyogrio.raw.read(path)
    return meta["crs"], shapely.from_wkb(shapes), dict(zip(meta["fields"], map(list, values), strict=True))


@pytest.mark.parametrize("name", LAYERS)
def test_objects_lie_on_the_map_in_metres(tmp_path, name, monkeypatch):
    monkeypatch.setattr(lookdown.formats.results.scene, "BATCH", 1)
    crs, shapes, columns = written(tmp_path / name, SCENE, replace(SCENE, boxes=Boxes.empty()))
    assert (
        crs == ("EPSG:4326" if name == "a.geojson" else UTM) and shapely.is_ccw(shapely.get_exterior_ring(shapes)).all()
    )
    x, y = rasterio.warp.transform(crs, UTM, *shapely.get_coordinates(shapely.centroid(shapes)).T)
    assert [*x, *y] == pytest.approx([500_050, 500_100, 4_999_970, 4_999_925], abs=0.002)
    assert (columns["class"], columns["score"], columns["image"]) == (["ship", "é"], [0.9, 0.25], ["a 1%"] * 2)
    assert columns["length"] + columns["width"] + columns["orientation"] == pytest.approx(
        [20, 15, 5, 4, 45, 0], abs=0.02
    )


@pytest.mark.parametrize(
    ("grid", "centre", "length", "orientation"),
    [
        (Georeference("EPSG:3857", (1, 0, -200, 0, -1, 8399887.89)), (0, 60), 15.03, 0),
        (Georeference("EPSG:3035", (0, 1, 4320850, 1, 0, 3209800)), (10, 52), 30, 90),  # northing first; turned
        (Georeference("EPSG:3413", (1, 0, 999800, 0, -1, 150)), (45, 80.78781), 30.73, 90),  # grid north is east
        (Georeference("EPSG:4326", (1e-5, 0, 179.998, 0, -1e-5, 0.0015)), (180, 0), 33.17, 0),
    ],
)
def test_geojson_is_wgs84_and_measured_on_the_ground(tmp_path, grid, centre, length, orientation):
    _, shapes, columns = written(tmp_path / "a.geojson", replace(SCENE, georeference=grid, boxes=BOXES[1]))
    assert np.abs(shapes[0].centroid.coords[0]) == pytest.approx(centre, abs=1e-4) and shapes[0].length < 0.01
    assert columns["length"] + columns["orientation"] == pytest.approx([length, orientation], abs=0.03)


@pytest.mark.parametrize("name", LAYERS)
def test_plain_mixed_and_empty_input(tmp_path, name, capsys):
    _, shapes, columns = written(tmp_path / name, PHOTO)
    assert shapes[1].bounds == (196, 135, 204, 165)
    assert (columns["length"], columns["orientation"], columns["units"]) == ([40, 30], [45, 0], ["px"] * 2)
    other = replace(SCENE, georeference=replace(SCENE.georeference, crs="EPSG:32634"))
    crs, shapes, columns = written(tmp_path / name, PHOTO, SCENE, other)
    assert crs == "EPSG:4326" and shapely.bounds(shapes[2:])[:, 0].round().tolist() == [15, 15, 21, 21]
    assert shapes[0] is None and columns["pixel_x"][0] == 100 and "photo" in capsys.readouterr().err
    assert not len(written(tmp_path / name, replace(SCENE, boxes=Boxes.empty()))[1])
    assert not len(written(tmp_path / name)[1])


def test_dota_files_replace_only_their_own(tmp_path):
    for name in "Task1_old.txt", "Task2_old.txt", "notes.txt":
        (tmp_path / name).write_text("earlier")
    write_results([replace(SCENE, classes=("ship", "car", "unseen"))], tmp_path, "dota")
    assert {file.stem for file in tmp_path.iterdir()} == {
        "Task1_ship",
        "Task1_car",
        "Task1_unseen",
        "Task2_old",
        "notes",
    }
    corners = "196.00 135.00 204.00 135.00 204.00 165.00 196.00 165.00"
    assert (tmp_path / "Task1_car.txt").read_text() == f"a 1% 0.250000 {corners}\n"
    write_results([SCENE], tmp_path, "dota-task2")
    assert (tmp_path / "Task2_é.txt").read_text("utf-8") == "a 1% 0.250000 196.00 135.00 204.00 165.00\n"


@pytest.mark.parametrize("name", ["=1+1", "<script>", "../x", 'a,"b"\\%s', "@x\ny"])
def test_a_class_name_stays_text(tmp_path, name):
    scene = replace(SCENE, classes=(name, "b"), name=name)
    assert written(tmp_path / "a.geojson", scene)[2]["class"][0] == name
    write_results([scene], tmp_path / "dota", "dota")
    assert {unquote(file.stem[6:]) for file in (tmp_path / "dota").iterdir()} == {name, "b"}
    write_results([scene], tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        row = next(csv.DictReader(file))
    assert row["class"] == row["image"] == ("'" + name if name[0] in "=@" else name)
    assert (float(row["longitude"]), float(row["latitude"])) == pytest.approx((15.000636, 45.153207), abs=2e-6)
    assert {file.name for file in tmp_path.iterdir()} == {"a.geojson", "dota", "a.csv"}


@pytest.mark.parametrize(("name", "format"), OUTPUTS)
def test_a_failure_leaves_the_earlier_result(tmp_path, name, format):
    def failing():
        yield replace(SCENE, boxes=BOXES[0])
        raise KeyboardInterrupt

    for _ in "before", "after an earlier run":
        before = {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")}
        with pytest.raises(KeyboardInterrupt):
            write_results(failing(), tmp_path / name, format)
        assert {file: file.is_file() and file.read_bytes() for file in tmp_path.rglob("*")} == before
        write_results([SCENE], tmp_path / name, format)


@pytest.mark.parametrize("kind", ["map", "plain", "world file"])
@pytest.mark.parametrize(("name", "format"), OUTPUTS[:-2])
def test_results_read_back_as_labels(tmp_path, name, format, kind):
    (images := tmp_path / "images").mkdir()
    scenes = []
    for index in range(2):
        if kind == "plain":
            Image.fromarray(texture()).save(path := images / f"{index}.png")
        else:
            grid = GRID @ GRID.translation(1000 * index, 0)
            path = write_raster(images / f"{index}.tif", texture(), transform=grid, crs=UTM if kind == "map" else None)
        with open_raster(path) as raster:
            scenes.append(
                SceneResult(raster.name, str(path), 300, 200, raster.georeference, BOXES[index], SCENE.classes)
            )
    write_results(scenes, tmp_path / name, format)
    data = read_dataset(tmp_path / name)
    assert [(i.name, [data.classes[label] for label in i.boxes.labels]) for i in data.images] == [
        ("0", ["ship"]),
        ("1", ["é"]),
    ]
    assert paired_iou(Boxes.concatenate(image.boxes for image in data.images).xywha, BOXES.xywha).min() > 0.995


def test_the_output_is_checked_first(tmp_path):
    assert check_results_output(tmp_path / "A.GPKG") == "gpkg"
    assert check_results_output(tmp_path / "a.json", "COCO") == "coco"
    (tmp_path / "a.csv").touch()
    for name, format, message in [
        ("a.shp", None, r"\.gpkg"),
        ("a.gpkg", "csv", "Change one"),
        ("a", "kml", "Choose from"),
        ("a.csv", None, "--overwrite"),
    ]:
        with pytest.raises(LookdownError, match=message):
            check_results_output(tmp_path / name, format)
