import numpy as np
import pytest
import rasterio

from lookdown.formats.read import read_dataset
from lookdown.geometry import overlaps, paired_iou
from lookdown.synthetic import CLASSES, NEW_CLASSES, draw_scene, objects, write_scene
from lookdown.synthetic.canvas import Canvas, Pen


@pytest.mark.parametrize("seed, size", [(0, 1536), (1, 1536), (2, 1536), (3, 1201)])
def test_a_scene_holds_every_class_whole_and_apart(seed, size):
    scene = draw_scene(seed, size)
    boxes = scene.boxes
    assert scene.pixels.shape == (size, size, 3) and scene.pixels.dtype == np.uint8
    assert np.bincount(boxes.labels, minlength=len(CLASSES)).min() >= 6
    assert boxes.bounds.min() > 0 and boxes.bounds.max() < size
    assert 24 <= boxes.xywha[:, 2].min() <= boxes.xywha[:, 2].max() <= 90
    i, j, iou = overlaps(boxes.xywha, boxes.xywha)
    assert iou[i != j].max(initial=0) < 0.1


def test_the_seed_decides_the_scene():
    first, again, other = (draw_scene(seed, 256).pixels for seed in (5, 5, 6))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize(
    "draw", [objects.airplane, objects.ship, objects.storage_tank, lambda pen, _: objects.vehicle(pen)]
)
def test_an_object_fills_its_box(draw):
    canvas = Canvas(128, np.random.default_rng(0))
    draw(Pen(canvas, 60 + 70j, 1).at(0, 0.6), 70)
    ((_, (x, y, w, h, angle)),) = canvas.labels
    rows, columns = np.nonzero(canvas.colour.any(axis=2))
    painted = ((columns + 0.5 + 1j * (rows + 0.5)) / 2 - complex(x, y)) * np.exp(-1j * angle)
    extent = [painted.real.min(), painted.real.max(), painted.imag.min(), painted.imag.max()]
    assert extent == pytest.approx([-w / 2, w / 2, -h / 2, h / 2], abs=0.6)


def test_a_written_scene_is_a_georeferenced_data_set(tmp_path):
    scene = draw_scene(0, 800)
    with rasterio.open(write_scene(scene, tmp_path, "coast", NEW_CLASSES)) as file:
        assert (file.read().transpose(1, 2, 0) == scene.pixels).all()
        assert file.res == (0.5, 0.5) and file.crs.is_projected
        assert "synthetic" in file.tags()["TIFFTAG_IMAGEDESCRIPTION"]
    data = read_dataset(tmp_path)
    new = scene.boxes[np.isin(np.array(CLASSES)[scene.boxes.labels], NEW_CLASSES)]
    assert set(data.classes) == set(NEW_CLASSES)
    assert paired_iou(data.images[0].boxes.xywha, new.xywha).min() > 0.99
