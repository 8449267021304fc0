import numpy as np
import pytest
import shapely
from rasterio.transform import Affine
from support.rasters import GRID, on_map, write_layer, write_raster

from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.gis import read_gis
from lookdown.formats.split import hold_out
from lookdown.geometry import Boxes


def counted(data):
    boxes = Boxes.concatenate(image.boxes for image in data.images)
    return boxes[~boxes.difficult]


def scattered(count, width, height, seed=0):
    low, high = [20, 20, 20, 6, -1.5], [width - 20, height - 20, 36, 14, 1.5]
    return Boxes(np.random.default_rng(seed).uniform(low, high, (count, 5)))


@pytest.mark.parametrize("seed", range(5))
def test_by_image_keeps_rare_classes_in_training(seed):
    contents = [[0, 0]] * 60 + [[1]] * 10 + [[0, 2]] + [[]] * 10
    images = tuple(LabelledImage(str(i), None, Boxes(np.ones((len(c), 5)), c)) for i, c in enumerate(contents))
    train, val = hold_out(data := Dataset(("common", "scarce", "unique"), images, "dota"), 0.2, seed)
    assert sorted(int(image.name) for image in train.images + val.images) == list(range(81))
    assert np.bincount(counted(val).labels).tolist() == [24, 2] and len(val.images) == 16
    assert [image.name for image in hold_out(data, 0.2, seed)[1].images] == [image.name for image in val.images]


@pytest.mark.parametrize("seed", range(3))
def test_one_raster_is_split_in_blocks_with_whole_objects(tmp_path, seed):
    path, boxes = write_raster(tmp_path / "a.tif", np.ones((900, 1200), np.uint8)), scattered(200, 1200, 900, seed)
    train, val = hold_out(Dataset(("a",), (LabelledImage("a", str(path), boxes),), "dota"), 0.2, seed)
    first, second = train.images[0].area, val.images[0].area
    assert first.intersection(second).area < 1e-6 and first.area + second.area == pytest.approx(900 * 1200)
    assert sorted([*counted(train).xywha[:, 0], *counted(val).xywha[:, 0]]) == sorted(boxes.xywha[:, 0])
    assert 34 <= len(counted(val)) <= 46
    for side, area in (train, first), (val, second):
        outlines = shapely.polygons(counted(side).corners)
        assert (shapely.area(shapely.intersection(outlines, area)) > 0.999 * shapely.area(outlines)).mean() > 0.95


def test_a_lone_object_is_not_held_out(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.ones((500, 500), np.uint8))
    data = Dataset(("a",), (LabelledImage("a", str(path), scattered(1, 500, 500)),), "dota")
    train, val = hold_out(data, 0.2, 0)
    assert train is data and not val.images


@pytest.mark.parametrize("count", [2, 12])
def test_overlapping_rasters_share_no_object(tmp_path, count):
    for index in range(count):
        grid = GRID @ Affine.translation(300 * index, 0)
        write_raster(tmp_path / f"{index}.tif", np.ones((400, 400), np.uint8), transform=grid)
    shapes = shapely.polygons(scattered(40 * count, 300 * count + 100, 400).corners)
    sides = hold_out(read_gis(write_layer(tmp_path / "a.gpkg", on_map(shapes))), 0.25, 0)
    train, val = (
        {round(x + 300 * int(i.name), 3) for i in side.images for x in i.boxes.xywha[~i.boxes.difficult, 0]}
        for side in sides
    )
    assert len(train) > len(val) > 0 and not train & val and len(train | val) >= 0.97 * len(shapes)
