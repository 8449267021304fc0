import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely
from PIL import Image
from support.painted import assert_one_box_each, paint, write_geotiff

from lookdown import LookdownError, detect, load_model
from lookdown.cli import main
from lookdown.inference.windows import TILE

MODEL = "painted.safetensors"
SHIP = (100, 60, 60, 20, 0)
pytestmark = pytest.mark.usefixtures("painted")


def photo(path, boxes=(SHIP,)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(paint(256, 128, boxes)).save(path)
    return path


def features(path):
    return json.loads(Path(path).read_text())["features"]


@pytest.mark.parametrize("crs", ["EPSG:32633", "EPSG:3006"])  # the second lists northing first
def test_a_geotiff_gives_geojson_in_longitude_and_latitude(crs, capsys):
    write_geotiff("scene.tif", paint(256, 128, [SHIP]), north=6_500_000, crs=crs)
    main(["detect", MODEL, "scene.tif", "--out", "found.geojson"])
    assert capsys.readouterr().out == "1 object (1 ship), in 1 scene.\nWrote found.geojson.\n"
    (ship,) = features("found.geojson")
    assert (ship["properties"]["class"], ship["properties"]["score"]) == ("ship", 0.9)
    centre = shapely.geometry.shape(rasterio.warp.transform_geom("EPSG:4326", crs, ship["geometry"])).centroid
    assert (centre.x, centre.y) == pytest.approx((500_050, 6_499_970), abs=0.5)
    assert sorted(map(str, Path().iterdir())) == ["found.geojson", MODEL, "scene.tif"]


def test_python_takes_arrays_and_a_loaded_model_and_returns_objects():
    harbor = (200, 64, 80, 60, 0)
    found = detect(load_model(MODEL), paint(256, 128, [SHIP, harbor], [0, 1]), [paint(64, 64, [])])
    assert (len(found), found.counts, found.searched) == (2, {"ship": 1, "harbor": 1}, 2)
    assert_one_box_each(found.boxes, [SHIP, harbor])
    ship = next(one for one in found if one.name == "ship")
    assert (ship.image, ship.score, ship.corners.shape) == ("array", 0.9, (4, 2))
    assert list(map(str, Path().iterdir())) == [MODEL]
    found.save("later.geojson")
    assert len(features("later.geojson")) == 2


def test_folders_patterns_and_lists_give_each_scene_once_under_its_own_name():
    for path in "a/x.png", "a/deep/y [1].PNG", "b/x.png", "c/z.png", "c/é.png", "a/.hidden/w.png":
        photo(path)
    Path("a/notes.txt").write_text("no image")
    Path("c/list.txt").write_bytes("\ufeffz.png\r\n\r\n# a remark\r\nc/é.png\r\n../b/x.png\r\n".encode())
    found = detect(MODEL, "a", "b/*.png", "c/list.txt", "a/deep/y [1].PNG", Path("c/z.png"))
    assert [scene.name for scene in found.scenes] == ["y [1]", "a_x", "b_x", "z", "é"]
    assert len(found) == 5


def test_a_blank_scene_gives_a_valid_empty_file_that_replaces_the_last():
    detect(MODEL, photo("ship.png"), out="found.geojson")
    detect(MODEL, photo("blank.png", []), out="found.geojson")
    assert features("found.geojson") == []


def test_damaged_scenes_are_named_and_the_rest_go_on(capsys):
    photo("in/a.png"), photo("in/z.png")
    Path("in/junk.tif").write_text("no image")
    whole = write_geotiff(Path("in/short.tif"), paint(64, 3300, [(32, 50, 30, 12, 0)])).read_bytes()
    Path("in/short.tif").write_bytes(whole[: len(whole) * 3 // 4])
    with pytest.raises(SystemExit, match="1"):
        main(["detect", MODEL, "in", "missing.png", "--out", "found.geojson"])
    said = capsys.readouterr()
    assert all(name in said.err and name in said.out for name in ("junk", "short", "missing"))
    assert [one["properties"]["image"] for one in features("found.geojson")] == ["a", "z"]

    before = Path("found.geojson").read_bytes()
    for nothing_readable in ["in/short.tif"], ["in/junk.tif", "in/short.tif"]:
        with pytest.raises(LookdownError, match="Cannot read"):
            detect(MODEL, nothing_readable, out="found.geojson")
    assert Path("found.geojson").read_bytes() == before


@pytest.mark.parametrize(
    ("images", "options", "words"),
    [
        ([], {}, "no images to search"),
        (["*.tif"], {}, "matches no images"),
        (["empty"], {}, "holds no images"),
        (["none.txt"], {}, "Cannot read the list"),
        (["none.png"], {}, "none.png"),
        (["a.png"], {"score": 40}, "between 0 and 1"),
        (["a.png"], {"scale": -1}, "--scale"),
        (["a.png"], {"bands": "1,2"}, "3 bands"),
        (["a.png"], {"resume": True}, "needs --out"),
        (["a.png"], {"resolution": 50}, "100 times coarser"),
        (["a.png"], {"out": MODEL, "format": "geojson"}, "also an input"),
        (["a.png"], {"out": "other.safetensors", "format": "geojson"}, "already exists"),
        (["a.png"], {"out": "a.png"}, "a.png"),
        (["a.png"], {"out": "found.xyz"}, "no format"),
    ],
)
def test_mistakes_get_one_message_before_any_work(painted, images, options, words):
    photo("a.png"), Path("empty").mkdir(), Path("other.safetensors").write_text("weights")
    with pytest.raises(LookdownError, match=words):
        detect(MODEL, *images, **options)
    assert painted.windows == []


def test_other_resolutions_are_resampled_and_said_so(painted, capsys):
    write_geotiff("fine.tif", paint(512, 256, [(200, 120, 240, 80, 0)]), metres=0.125)
    assert_one_box_each(detect(MODEL, "fine.tif").boxes, [(200, 120, 240, 80, 0)])
    assert painted.windows == [(64, 128)]
    assert "Resampling 1 scene from 0.125 m per pixel to the 0.5 m" in capsys.readouterr().err


def test_sixteen_bits_and_nan_change_no_detection():
    truth = [(1650, 60, 200, 40, 0.1), (400, 60, 60, 20, 0)]
    pixels = paint(3300, 128, truth)
    pixels[:, 2400:2500] = 0, 0, 0  # the stretch needs a range
    pixels[:, 2600:2900] = 255, 255, 0
    reflectance = pixels.astype(np.float32) / 255
    reflectance[:20, :20] = np.nan
    for stored in pixels.astype(np.uint16) * 8, reflectance:
        assert_one_box_each(detect(MODEL, write_geotiff("deep.tif", stored)).boxes, truth)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_tiled_and_striped_files_give_the_same_objects_in_memory_that_does_not_grow_with_them():
    found, peaks = [], []
    for rows, tiled in (3, True), (3, False), (12, True):
        with rasterio.open(
            "big.tif", "w", "GTiff", 512, TILE * rows, 3, dtype="uint8", tiled=tiled, sparse_ok=True
        ) as file:
            file.write(paint(256, 128, [SHIP]).transpose(2, 0, 1), window=((TILE - 60, TILE + 68), (0, 256)))
        tracemalloc.start()
        found.append(detect(MODEL, "big.tif").boxes.xywha.tolist())
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert found[0] == found[1] == found[2] != []
    assert peaks[2] < 512 * TILE * 12 * 3 / 2


def test_an_area_limits_the_search_and_gives_counts_per_polygon(painted, capsys):
    write_geotiff("scene.tif", paint(4600, 128, [SHIP, (300, 60, 60, 20, 0), (700, 60, 60, 20, 0)], [0, 1, 0]))
    write_geotiff("elsewhere.tif", paint(256, 128, [SHIP]), west=600_000)

    def write_area(**spans):
        boxes = {name: shapely.box(500_000 + a, 4_999_900, 500_000 + b, 5_000_100) for name, (a, b) in spans.items()}
        shapes = [
            {"type": "Feature", "properties": {"name": name}, "geometry": to_degrees(box)}
            for name, box in boxes.items()
        ]
        Path("area.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": shapes}))

    def to_degrees(box):
        return rasterio.warp.transform_geom("EPSG:32633", "EPSG:4326", box)

    write_area(dock=(0, 100), bay=(20, 200), sea=(400, 500), far=(9000, 9100))
    found = detect(MODEL, "scene.tif", "elsewhere.tif", area="area.geojson")
    assert {name: list(counts.values()) for name, counts in found.areas.items()} == {
        "dock": [1, 0],
        "bay": [1, 1],
        "sea": [0, 0],
    }
    assert (len(found), len(painted.windows)) == (2, 1)
    assert "bay: 2 objects (1 ship, 1 harbor)" in str(found)
    assert "no image shows the polygons far" in capsys.readouterr().err

    write_area(far=(9000, 9100))
    with pytest.raises(LookdownError, match="No polygon"):
        detect(MODEL, "scene.tif", area="area.geojson")


def test_a_picture_shows_the_boxes():
    main(["detect", MODEL, photo("ship.png"), "--out", "found.png"])
    changed = (np.asarray(Image.open("found.png"))[:128] != paint(256, 128, [SHIP])).any(axis=2)
    rows, columns = np.nonzero(changed)
    assert (columns.min(), columns.max(), rows.min(), rows.max()) == pytest.approx((70, 130, 50, 70), abs=3)
    with pytest.raises(LookdownError, match="one image, not 2"):
        detect(MODEL, "ship.png", photo("other.png"), out="found.png")


def test_labels_are_not_replaced_unasked():
    detect(MODEL, photo("a.png"), out="found", format="yolo")
    with pytest.raises(LookdownError, match="--overwrite"):
        detect(MODEL, "a.png", out="found", format="yolo")
    assert len(detect(MODEL, "a.png", out="found", format="yolo", overwrite=True)) == 1


def test_past_a_limit_objects_stream_to_the_file_and_are_not_held(monkeypatch):
    for module in "conduct", "detections":
        monkeypatch.setattr(f"lookdown.inference.survey.{module}.MOST_HELD", 1)
    found = detect(MODEL, [photo(f"{name}.png") for name in "abcd"], out="found.geojson")
    assert [one["properties"]["image"] for one in features("found.geojson")] == list("abcd")
    assert len(found) == 4
    with pytest.raises(LookdownError, match="not held in memory"):
        list(found)


@pytest.mark.parametrize("out", ["found.geojson", "found.csv", "found.gpkg"])
def test_results_that_may_have_been_corrected_are_not_replaced_unasked(out):
    detect(MODEL, photo("a.png"), out=out)
    if out.endswith("geojson"):
        detect(MODEL, "a.png", out=out)
        Path(out).write_text(json.dumps(json.loads(Path(out).read_text()), indent=1))
    elif out.endswith("csv"):
        detect(MODEL, "a.png", out=out)
        Path(out).write_text("image_path,xmin,ymin,xmax,ymax,label\n")
    before = Path(out).read_bytes()
    with pytest.raises(LookdownError, match="--overwrite"):
        detect(MODEL, "a.png", out=out)
    assert Path(out).read_bytes() == before
    assert len(detect(MODEL, "a.png", out=out, overwrite=True)) == 1
