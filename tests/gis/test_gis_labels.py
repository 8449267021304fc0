import json

import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio.transform import Affine
from support.rasters import GRID, UTM, on_map, serving, texture, write_layer, write_raster

from lookdown import convert
from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.gis import area_names, read_area, read_gis
from lookdown.formats.read import read_dataset
from lookdown.geometry import Boxes, paired_iou
from lookdown.imagery import open_raster

BOXES = Boxes([[50, 40, 30, 10, 0.5], [120, 90, 24, 12, -1.0], [180, 60, 20, 8, 0.1]])
SHAPES, NAMES = shapely.polygons(BOXES.corners), ["ship", "Bóat", "Ship "]


@pytest.fixture
def scene(tmp_path):
    return write_raster(tmp_path / "scene.tif", texture(200, 600))


def labels(folder, file="labels.gpkg", shapes=SHAPES, crs=UTM, **columns):
    return write_layer(folder / file, on_map(shapes, crs), crs, **columns)


def assert_same(found, expected=BOXES):
    assert np.abs(found.corners - expected.corners).max() < 0.1


@pytest.mark.parametrize(
    ("suffix", "crs"),
    [("gpkg", UTM), ("gpkg", "EPSG:4326"), ("shp", "EPSG:3857"), ("shp", "EPSG:3035"), ("geojson", "EPSG:4326"),
     ("geojson", UTM), ("gml", "EPSG:4326"), ("kml", "EPSG:4326"), ("sqlite", "EPSG:32634")],
)  # fmt: skip
def test_any_file_and_crs_gives_the_same_boxes(tmp_path, scene, suffix, crs):
    data = read_gis(labels(tmp_path, f"labels.{suffix}", crs=crs, Label=NAMES))
    (image,) = data.images
    assert (data.classes, image.name, image.path, data.oriented) == (("Bóat", "ship"), "scene", str(scene), True)
    assert image.boxes.labels.tolist() == [1, 0, 1]
    assert_same(image.boxes)


@pytest.mark.parametrize(
    ("columns", "named", "classes"),
    [
        ({"label_id": [1, 2, 1], "label": ["a", "b", "a"], "author": ["x", "x", "y"]}, None, ("a", "b")),
        ({"Classvalue": [3, 7, 3]}, None, ("3", "7")),
        ({"art": ["oak", "ash", "oak"], "uuid": ["a1", "b2", "c3"]}, None, ("ash", "oak")),
        ({"building": ["yes"] * 3, "name": ["", "Town hall", ""], "cut": [0, 1, 0]}, None, ("building",)),
        ({"name": ["Ada", "Bea", "Cy"]}, None, ("object",)),
        ({"type": ["ship"] * 3}, None, ("ship",)),
        ({"label": ["a", "b", "a"], "code": [1.0, 2.0, 2.0]}, "CODE", ("1", "2")),
        ({"label": ["a", "b", "a"]}, "none", ("object",)),
    ],
)
def test_the_class_column_is_found_or_named(tmp_path, scene, columns, named, classes):
    assert read_gis(labels(tmp_path, **columns), class_column=named).classes == classes


def test_an_unclear_class_column_is_an_error(tmp_path, scene):
    path = labels(tmp_path, art=["oak", "ash", "oak"], state=["dead", "dead", "alive"])
    with pytest.raises(LookdownError, match=r"art \(oak, ash\); state.*--class-column"):
        read_gis(path)
    with pytest.raises(LookdownError, match=r"no column kind.*art, state"):
        read_gis(path, class_column="kind")


def test_what_is_no_plain_object_is_counted(tmp_path, scene):
    bow_tie = shapely.Polygon(BOXES.corners[0, [0, 2, 1, 3]])
    halves = shapely.MultiPolygon([shapely.box(300, 20, 310, 30), shapely.box(312, 20, 322, 30)])
    others = [shapely.Point(5, 5), shapely.LineString([(0, 0), (9, 9)]), None, shapely.box(900, 0, 910, 10)]
    shapes = [bow_tie, shapely.MultiPolygon(SHAPES[1:]), halves, halves, shapely.box(400, 9, 420, 19), *others]
    data = read_gis(labels(tmp_path, shapes=shapes, label=[*"aaaa", "", *"aaa", "far"]))
    boxes, notes = data.images[0].boxes, " ".join(data.notes)
    assert_same(boxes[:3])
    assert boxes.xywha[3] == pytest.approx([311, 25, 22, 10, 0]) and boxes.difficult.tolist() == [0, 0, 0, 0, 1]
    assert data.classes == ("a",)
    for note in "skipped (3): feature 6, 7, 8", "no image were skipped (1): feature 9", "once (1)", "(1): feature 5":
        assert note in notes
    with pytest.raises(LookdownError, match=r"no polygons.*Buffer"):
        read_gis(labels(tmp_path, "points.gpkg", shapes=others[:2]))


def test_without_an_area_only_the_surroundings_count(tmp_path, scene):
    data = read_gis(labels(tmp_path))
    area = data.images[0].area
    assert area.contains(shapely.union_all(SHAPES).buffer(25)) and area.bounds[2] < 300
    assert "only the surroundings" in data.notes[-1]


def test_an_area_bounds_the_labels(tmp_path, scene):
    ground = [shapely.box(-9e4, -9e4, 118, 9e4), shapely.box(400, 0, 500, 50), shapely.box(9000, 0, 9100, 50)]
    ground[0] = ground[0].segmentize(500)
    area = labels(tmp_path, "area.gpkg", ground, "EPSG:4326", name=["west", "yard", "far"])
    with open_raster(scene) as raster:
        assert shapely.area(read_area(area, raster)) == pytest.approx([118 * 200, 5000, 0], rel=0.001)
    assert area_names(area) == ["west", "yard", "far"]
    data = read_gis(labels(tmp_path), area=area)
    assert data.images[0].boxes.difficult.tolist() == [False, True] and "outside --area were skipped (1)" in str(
        data.notes
    )
    for index, message in (1, "No label"), (2, "area2.gpkg does not overlap"):
        with pytest.raises(LookdownError, match=message):
            read_gis(labels(tmp_path), area=labels(tmp_path, f"area{index}.gpkg", [ground[index]]))
    with pytest.raises(LookdownError, match="takes polygons"):
        read_gis(labels(tmp_path), area=labels(tmp_path, "dot.gpkg", [shapely.Point(5, 5)]))


def test_many_rasters_share_the_labels(tmp_path):
    for name, x in ("a/tile", 0), ("b/tile", 100), ("b/far", 5000):
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        write_raster(tmp_path / f"images/{name}.tif", texture(200, 140), transform=GRID @ Affine.translation(x, 0))
    write_raster(tmp_path / "images/antipodes.tif", texture(9, 9), crs="EPSG:32760")
    for images in None, tmp_path / "images", f"{tmp_path}/images/*/*.tif":
        data = read_gis(labels(tmp_path), images=images)
        assert [image.name for image in data.images] == ["a_tile", "b_tile"] and "far" in str(data.notes)
        assert_same(data.images[0].boxes, BOXES[:2])
        assert_same(data.images[1].boxes, BOXES[1:].transformed([[1, 0, -100], [0, 1, 0]]))


def test_a_geopackage_of_several_layers(tmp_path, scene):
    path = labels(tmp_path, layer="ships")
    labels(tmp_path, shapes=[shapely.box(0, 0, 300, 200)], layer="searched")
    with pytest.raises(LookdownError, match=r"ships, searched.*labels.gpkg:ships"):
        read_gis(path)
    assert read_gis(f"{path}:ships", area=f"{path}:searched").images[0].area.area == pytest.approx(60_000)
    area = labels(tmp_path, "area.gpkg", [shapely.box(0, 0, 300, 200)])
    assert read_dataset(f"{path}:ships", area=area).images[0].area.area == pytest.approx(60_000)


def test_the_file_of_a_named_layer_is_an_input(tmp_path, scene):
    path = labels(tmp_path, layer="ships")
    before = path.read_bytes()
    with pytest.raises(LookdownError, match="also an input"):
        convert(f"{path}:ships", out=path, overwrite=True)
    assert path.read_bytes() == before


def geojson(path, shapes, **members):
    features = [{"type": "Feature", "properties": {"class": "é"}, "geometry": s.__geo_interface__} for s in shapes]
    path.write_text(json.dumps({"type": "FeatureCollection", **members, "features": features}, indent=1))
    return path


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        (on_map(SHAPES), r"x 500017.*\(EPSG:4326\).*x 500000 to 500300.*\(EPSG:32633\).*without a `crs`"),
        (shapely.transform(on_map(SHAPES, "EPSG:4326"), lambda p: p[:, ::-1]), "swapped"),
        (shapely.transform(on_map(SHAPES, "EPSG:4326"), lambda p: p + 1), r"x 16\.0.*x 15 to 15\.0.*--images"),
    ],
)
def test_a_miss_names_both_extents_and_the_cause(tmp_path, scene, shapes, cause):
    with pytest.raises(LookdownError, match=cause):
        read_gis(geojson(tmp_path / "a.geojson", shapes))


def test_a_shapefile_without_its_prj(tmp_path, scene):
    path = labels(tmp_path, "a.shp", id=[1, 2, 3])
    path.with_suffix(".prj").unlink()
    assert_same((data := read_gis(path)).images[0].boxes)
    assert "no CRS" in str(data.notes)


@pytest.mark.parametrize("down", [1, -1])
def test_pixels_on_a_plain_image(tmp_path, down):
    Image.fromarray(texture()).save(tmp_path / "photo.jpg")
    (image,) = read_gis(geojson(tmp_path / "a.geojson", shapely.transform(SHAPES, lambda p: p * [1, down]))).images
    assert image.area is None and paired_iou(image.boxes.xywha, BOXES.xywha).min() > 0.999
    with pytest.raises(LookdownError, match="no georeference"):
        read_gis(geojson(tmp_path / "degrees.geojson", on_map(SHAPES, "EPSG:4326")))
    Image.fromarray(texture()).save(tmp_path / "other.jpg")
    with pytest.raises(LookdownError, match="--images"):
        read_gis(tmp_path / "a.geojson")


def test_text_as_people_save_it_and_damaged(tmp_path, scene, monkeypatch):
    path = geojson(tmp_path / "a.geojson", on_map(SHAPES, "EPSG:4326"))
    clean, random = path.read_text().replace("\\u00e9", "é"), np.random.default_rng(0)
    path.write_bytes(("\n" + clean).replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    data = read_gis(path)
    assert data.classes == ("é",)
    assert_same(data.images[0].boxes)
    deep = '{"type":"FeatureCollection","features":' + "[" * 10**5
    for bad in (
        clean.encode("latin-1"),
        clean[:900].encode(),
        b"",
        clean.replace('"Feature"', '"feature"', 1).encode(),
        deep.encode(),
        clean.replace("15.0", "1e999", 1).encode(),
    ):
        path.write_bytes(bad)
        with pytest.raises(LookdownError, match=r"a\.geojson"):
            read_gis(path)
    for _ in range(40):
        damaged = np.frombuffer(clean.encode(), np.uint8).copy()
        damaged[random.choice(np.flatnonzero(damaged > 32))] = random.choice(list(b'-e9.,[]"x'))
        path.write_bytes(damaged.tobytes())
        try:
            assert np.isfinite(read_gis(path).images[0].boxes.xywha).all()
        except LookdownError as error:
            assert "a.geojson" in str(error)
    monkeypatch.setattr(limits, "COLLECTION_BYTES", 100)
    with pytest.raises(LookdownError, match="limit"):
        read_gis(path)


def test_a_linked_crs_is_not_fetched(tmp_path, scene):
    with serving(tmp_path) as (url, sent):
        crs = {"type": "link", "properties": {"href": f"{url}/crs", "type": "proj4"}}
        assert_same(read_gis(geojson(tmp_path / "a.geojson", on_map(SHAPES, "EPSG:4326"), crs=crs)).images[0].boxes)
    assert not sent
