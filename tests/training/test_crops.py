from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from support.shapes import COLOURS

from lookdown.formats.dataset import LabelledImage
from lookdown.formats.read import read_dataset
from lookdown.geometry import Boxes, iou
from lookdown.imagery import open_raster
from lookdown.model.targets import Alarms
from lookdown.training.cache import keep_in_memory
from lookdown.training.colour import jitter
from lookdown.training.crops import Crops, Order
from lookdown.training.odds import object_odds
from lookdown.training.recipe import Cropping
from lookdown.training.revisits import KEPT, Place, locate, take
from lookdown.training.sources import Source
from lookdown.training.window import cut_window

RGB = ("red", "green", "blue")
PLAIN = Cropping(size=192, colour=0)
TURNING = np.zeros(2, bool)


def sources(folder, scale=1.0, cached=True):
    found = [Source.of(image, (192, 192), scale, RGB, None) for image in read_dataset(folder).images]
    keep_in_memory(found, budget=1 << 30 if cached else 0)
    return found


@pytest.mark.parametrize("scale", [0.6, 1.0, 2.0])
def test_boxes_and_peaks_stay_on_their_objects(bars, scale):
    crops, classes, checked = Crops(sources(bars, scale), 2, PLAIN, 0), read_dataset(bars).classes, 0
    for batch in (crops[step] for step in range(6)):
        targets = batch.targets
        for image, label, quad, peaks in zip(
            targets.image, targets.boxes.labels, targets.boxes.corners, targets.peaks, strict=True
        ):
            assert shapely.contains_xy(shapely.Polygon(quad), *peaks[~np.isnan(peaks[:, 0])].T).all()
            x, y = quad.mean(0).astype(int)
            assert np.abs(batch.pixels[image, y, x].astype(int) - COLOURS[classes[label]]).max() < 8
            checked += 1
    assert checked > 15


def test_strange_ground_leaves_objects_their_colours(bars):
    crops = Crops(sources(bars), 2, replace(PLAIN, strange=True, background=0.8), 0)
    classes, checked = read_dataset(bars).classes, 0
    for batch in (crops[step] for step in range(6)):
        for image, label, box in zip(
            batch.targets.image, batch.targets.boxes.labels, batch.targets.boxes.xywha, strict=True
        ):
            assert np.abs(batch.pixels[image, int(box[1]), int(box[0])].astype(int) - COLOURS[classes[label]]).max() < 8
            checked += 1
    assert checked > 15


def test_a_quarter_turn_moves_pixels_and_boxes_alike(bars):
    source = sources(bars)[0]
    window = cut_window(source, np.array([[0.0, -1, 192], [1, 0, 0]]), 192, 192, TURNING)
    assert np.array_equal(window.pixels, np.rot90(source.whole().pixels, -1))
    cx, cy, w, h, angle = source.boxes.xywha.T
    expected = np.column_stack([192 - cy, cx, w, h, angle + np.pi / 2])
    assert iou(window.boxes.xywha, expected).diagonal() == pytest.approx(1)
    assert not window.ignore[1:, 1:].any()


def test_a_batch_depends_on_seed_step_and_rank_alone(bars):
    used = Crops(sources(bars), 2, PLAIN, 3)
    others = [used[4], Crops(sources(bars), 2, PLAIN, 4)[5], Crops(sources(bars), 2, PLAIN, 3, rank=1)[5]]
    fresh = Crops(sources(bars), 2, PLAIN, 3)[5]
    assert np.array_equal(used[5].pixels, fresh.pixels)
    assert np.array_equal(used[5].targets.peaks, fresh.targets.peaks, equal_nan=True)
    assert not any(np.array_equal(other.pixels, fresh.pixels) for other in others)


def test_windowed_reads_give_what_the_cache_gives(bars):
    cached, read = (Crops(sources(bars, 0.6, cached), 2, PLAIN, 0)[0] for cached in (True, False))
    assert np.abs(cached.pixels.astype(int) - read.pixels).mean() < 0.1
    assert np.array_equal(cached.targets.boxes.xywha, read.targets.boxes.xywha)
    assert np.array_equal(cached.targets.ignore, read.targets.ignore)


def test_cut_difficult_and_unlabelled_ground_is_ignored(bars):
    boxes = Boxes([[40, 40, 32, 16, 0], [128, 40, 32, 16, 0], [40, 80, 32, 16, 0]], difficult=[False, False, True])
    source = replace(sources(bars)[0], boxes=boxes, area=shapely.box(-1, -1, 192, 100))
    window = cut_window(source, np.eye(2, 3), 128, 128, TURNING)
    assert window.boxes.xywha.tolist() == [[40, 40, 32, 16, 0]]
    ignored = {(x, y): window.ignore[y // 4, x // 4] for x, y in [(40, 40), (80, 80), (120, 40), (40, 80), (80, 112)]}
    assert list(ignored.values()) == [False, False, True, True, True]


@pytest.mark.parametrize("sides", [(30, 30), (40, 16)])
def test_boxes_that_are_always_drawn_upright_stay_upright(bars, sides):
    upright = [replace(source, boxes=Boxes([[96, 96, *sides, 0]])) for source in sources(bars)]
    boxes = Crops(upright, 1, replace(PLAIN, zoom=1), 0)[0].targets.boxes.xywha
    assert len(boxes) > 2
    assert np.sin(2 * boxes[:, 4]) == pytest.approx(0, abs=1e-9)
    assert boxes[:, 2] * boxes[:, 3] == pytest.approx(sides[0] * sides[1])


@pytest.mark.parametrize("bands", [1, 3, 6])
def test_colour_changes_keep_grey_grey(bands):
    random = np.random.default_rng(0)
    grey = random.integers(0, 256, (16, 16, 1), dtype=np.uint8).repeat(bands, 2)
    changed = jitter(grey, 0.3, random)
    assert changed.shape == grey.shape
    assert (changed == changed[..., :1]).all()
    assert not np.array_equal(changed, grey)


def test_photos_that_do_not_fit_take_turns_in_memory(bars):
    def crops():
        found = [Source.of(image, (192, 192), 1, RGB, None) for image in read_dataset(bars).images]
        keep_in_memory(found, budget=6 * found[0].nbytes)
        return Crops(found, 2, PLAIN, 0)

    used, seen = crops(), set()
    for step in range(0, 450, 30):
        last = used[step]
        held = {source.path for source in used.sources if source._whole}
        assert len(held) <= 4
        seen |= held
    assert len(seen) == 10
    assert np.array_equal(last.pixels, crops()[step].pixels)


@pytest.mark.parametrize("bands", [1, 4, 6])
def test_any_number_of_bands_is_warped_alike(tmp_path, bands):
    pixels = np.random.default_rng(0).integers(1, 255, (1, 96, 96), dtype=np.uint8).repeat(bands, 0)
    with rasterio.open(
        tmp_path / "a.tif", "w", "GTiff", 96, 96, bands, None, rasterio.Affine.scale(2), "uint8"
    ) as file:
        file.write(pixels)
    with open_raster(tmp_path / "a.tif") as raster:
        image = LabelledImage("a", str(tmp_path / "a.tif"), Boxes([[48, 48, 30, 20, 0.3]]))
        source = Source.of(image, (96, 96), 1, raster.band_names, None)
    crop = Crops([source], 1, PLAIN, 0)[0].pixels
    assert crop.shape[3] == bands
    assert crop.any()
    assert np.abs(crop.astype(int) - crop[..., :1]).max() <= 8  # OpenCV interpolates two bands more coarsely


def test_a_false_alarm_is_shown_again_as_it_was_seen(bars):
    crops = Crops(sources(bars, 0.6), 2, replace(PLAIN, background=0.5), 0)
    first = crops[0]
    box, crop = first.targets.boxes[[0, 0]], first.targets.image[0]
    (place,) = locate(Alarms(replace(box, scores=np.array([0.2, 0.9])), np.array([crop, crop])), first.cells)
    source = crops.sources[crops.by_path[place.path]]
    assert place.score == 0.9
    assert np.abs(source.boxes.xywha[:, :2] - (place.x, place.y)).sum(1).min() < 1e-6  # a box's centre was given

    again = crops[Order(1, [place, place._replace(path="of the held-out images")])].cells
    (cell,) = (cell for cell in again if np.hypot(*cell.matrix[0, :2]) == pytest.approx(place.zoom))
    seen = cell.matrix @ (place.x, place.y, 1)
    assert cell.path == place.path
    assert ((seen > 0) & (seen < np.subtract(cell.bounds[2:], cell.bounds[:2]))).all()


def test_high_alarms_are_likelier_to_be_revisited_and_none_waits_for_ever():
    low, high = (Place("a", 0, 0, 1, 10, score) for score in (0.3, 0.6))
    assert np.mean([take([low, high], 1, step) == [high] for step in range(500)]) == pytest.approx(8 / 9, abs=0.05)
    waiting = [high] * 1000 + [low] * 2 * KEPT
    assert take(waiting, 2, 0) == [low, low]
    assert len(waiting) == 2 * KEPT - 2
    assert take(waiting, 0, 0) == waiting == []


def test_rare_sizes_and_crowds_get_more_of_their_classs_share(bars):
    alone = [[100 * n, 0, 32, 8, 0] for n in range(90)]
    rows = [*alone, [0, 100, 128, 8, 0], [0, 200, 32, 8, 0], [0, 209, 32, 8, 0], [0, 300, 32, 8, 0]]
    source = replace(sources(bars)[0], boxes=Boxes(rows, [0] * 93 + [1]))
    even, varied = (object_odds([source], True, variety) for variety in (0, 1))
    assert even == pytest.approx([93**-0.85] * 93 + [1])
    assert varied[89:93] / varied[0] == pytest.approx([1, 100 / 11, 100 / 12, 100 / 12])
    assert varied[:93].sum() == pytest.approx(even[:93].sum())
