from dataclasses import replace

import numpy as np
import pytest
import rasterio
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from support.painted import PaintedRuntime, assert_one_box_each, paint, painted_spec

from lookdown import LookdownError
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster
from lookdown.inference.scene import detect_raster
from lookdown.inference.windows import Grid
from lookdown.model.spec import BranchSpec, HeadSpec, PyramidSpec


def find(source, runtime=None, **options):
    with open_raster(source) as raster:
        return detect_raster(runtime or PaintedRuntime(), raster, **options)


class FixedRuntime(PaintedRuntime):
    """Reports the same candidates in any window."""

    def __init__(self, xywha, labels, scores):
        super().__init__()
        self.found = Boxes(np.array(xywha, float), np.array(labels), np.array(scores, float))

    def predict(self, pixels, thresholds, alone=False):
        return self.passing(self.found, thresholds)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(1, 5000), st.integers(1, 5000), st.sampled_from([32, 128]), st.integers(200, 2000))
def test_tiles_share_out_the_scene_on_the_stride(width, height, stride, tile):
    grid = Grid.over(width, height, replace(painted_spec(), pyramids=(PyramidSpec(strides=(8, stride)),)), tile=tile)
    tiles = np.array(list(grid.tiles()))
    assert not (np.array([grid.window(tile) for tile in grid.tiles()]) % stride).any()
    whole = shapely.union_all(shapely.box(*tiles.T))
    assert whole.area == np.prod(tiles[:, 2:] - tiles[:, :2], axis=1).sum()
    assert whole.covers(shapely.box(0, 0, width, height))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(460, 820), st.floats(460, 820), st.floats(20, 900), st.floats(0.08, 1), st.floats(0, np.pi))
def test_an_object_gets_one_whole_box_wherever_the_seams_fall(x, y, length, aspect, angle):
    truth = [x, y, length, np.clip(length * aspect, 16, 120), angle]
    scene = paint(1280, 1280, [truth])
    whole, tiled = find(scene), find(scene, tile=256)
    assert_one_box_each(whole, truth)
    assert_one_box_each(tiled, whole.xywha, least=0.99)


def test_small_objects_on_seams_need_no_second_look():
    truth = [(256, 100, 30, 12, 0.3), (100, 256, 30, 12, 1.0), (256, 256, 24, 24, 0)]
    runtime = PaintedRuntime()
    assert_one_box_each(find(paint(512, 512, truth), runtime, tile=256), truth)
    assert len(runtime.windows) == 4


def test_long_neighbours_across_one_seam_share_their_second_look():
    truth = [(500, y, 200, 14, 0) for y in range(30, 480, 24)]
    runtime = PaintedRuntime()
    assert_one_box_each(find(paint(1024, 512, truth), runtime, tile=512), truth)
    assert len(runtime.windows) <= 4


def test_a_second_look_is_for_the_branch_of_the_cut_object_alone():
    """The ship lies in a corner of the harbor's bounds, where a look for the harbor would otherwise report it anew."""

    class Drifting(PaintedRuntime):
        def predict(self, pixels, thresholds, alone=False):
            found = super().predict(pixels, thresholds)
            return replace(found, scores=found.scores + 0.01 * (pixels.shape[1] not in (352, 608)))

    ship, harbor = (BranchSpec((name,), HeadSpec()) for name in ("ship", "harbor"))
    truth = [(420, 310, 30, 12, 0), (520, 256, 400, 30, 0.5)]
    runtime = Drifting(replace(painted_spec(), branches=(ship, harbor)))
    found = find(paint(1024, 512, truth, [0, 1]), runtime, tile=512)
    assert_one_box_each(found, truth)
    assert dict(zip(found.labels.tolist(), found.scores.round(2).tolist(), strict=True)) == {0: 0.9, 1: 0.91}


def test_thousands_of_objects_in_a_tile_are_all_reported():
    truth = [(x, y, 9, 5, 0) for x in np.arange(8.5, 1000, 13) for y in np.arange(8.5, 1000, 9)]
    assert len(find(paint(1024, 1024, truth))) == len(truth) > 8000


def test_a_tiny_image_works_and_a_blank_one_gives_nothing():
    assert_one_box_each(find(paint(100, 80, [(50, 40, 40, 20, 0.5)])), [(50, 40, 40, 20, 0.5)])
    assert len(find(paint(1, 1, []))) == len(find(paint(700, 700, []), tile=256)) == 0


def test_nodata_is_not_searched_and_holds_no_objects(tmp_path):
    pixels = paint(1024, 256, [(100, 100, 60, 30, 0)])
    profile = {"driver": "GTiff", "width": 1024, "height": 256, "count": 3, "dtype": "uint8"}
    with rasterio.open(tmp_path / "half.tif", "w", transform=rasterio.Affine.scale(2, -2), **profile) as file:
        file.write(pixels.transpose(2, 0, 1))
        file.write_mask(np.tile(np.arange(1024) < 400, (256, 1)))
    runtime = PaintedRuntime()
    assert_one_box_each(find(tmp_path / "half.tif", runtime, tile=256), [(100, 100, 60, 30, 0)])
    assert len(runtime.windows) == 2

    eager = FixedRuntime([(100, 100, 20, 20, 0), (600, 100, 20, 20, 0)], [0, 0], [0.9, 0.9])
    assert find(tmp_path / "half.tif", eager).xywha[:, 0].tolist() == [100]


def test_an_area_limits_the_search_and_the_result():
    truth = [(60, 60, 40, 20, 0), (200, 200, 40, 20, 0), (900, 900, 40, 20, 0)]
    runtime = PaintedRuntime()
    found = find(paint(1024, 1024, truth), runtime, area=shapely.box(0, 0, 120, 120), tile=256)
    assert_one_box_each(found, truth[:1])
    assert len(runtime.windows) == 1


def test_a_small_area_costs_a_small_window_and_keeps_an_object_that_reaches_out_of_it():
    truth, runtime = [(1010, 1010, 120, 20, 0.5)], PaintedRuntime()
    assert_one_box_each(find(paint(2000, 2000, truth), runtime, area=shapely.box(1000, 1000, 1020, 1020)), truth)
    assert runtime.windows == [(288, 288)]


def test_finer_imagery_is_resampled_to_the_models_resolution():
    runtime = PaintedRuntime(painted_spec(resolution=0.1))
    found = find(paint(1024, 512, [(400, 300, 240, 120, 0.4)]), runtime, resolution=0.025)
    assert runtime.windows == [(128, 256)]
    assert_one_box_each(found, [(400, 300, 240, 120, 0.4)])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"resolution": 30}, "300 times coarser"),
        ({"resolution": 1e-6}, "100000 times finer"),
        ({"resolution": -1}, "--resolution"),
        ({"scale": 0}, "--scale"),
        ({"scale": float("nan")}, "--scale"),
    ],
)
def test_absurd_factors_are_refused(options, words):
    with pytest.raises(LookdownError, match=words):
        find(paint(64, 64, []), PaintedRuntime(painted_spec(resolution=0.1)), **options)


def test_rival_classes_are_settled_by_score_but_a_ship_in_a_harbor_is_both():
    boxes = [(50, 50, 40, 20, 0), (51, 50, 40, 20, 0), (150, 150, 30, 10, 0), (150, 150, 90, 60, 0)]
    runtime = FixedRuntime(boxes, [0, 1, 0, 1], [0.6, 0.8, 0.7, 0.5])
    scene = paint(256, 256, [])
    assert find(scene, runtime).scores.tolist() == [0.8, 0.7, 0.5]
    assert len(find(scene, runtime, exclusive=False)) == 4
    assert len(find(scene, runtime, score=0.01)) == 4, "a ranking for AP keeps each class's own guesses"
    assert len(find(scene, runtime, score=0.01, exclusive=True)) == 3


def test_tightly_moored_boats_survive_and_duplicates_do_not():
    boats = [(20 + 7 * index, 60, 10, 60, 0) for index in range(20)]  # neighbours overlap by 3 / 17
    again = np.add(boats, [1, 2, 0, 0, 0.02]).tolist()
    found = find(paint(256, 128, []), FixedRuntime(boats + again, [0] * 40, [0.9] * 20 + [0.8] * 20))
    assert_one_box_each(found, boats, least=0.85)


def test_thresholds_apply_and_broken_boxes_are_dropped():
    boxes = [(30, 30, 20, 10, 0), (80, 30, 20, 10, 0), (np.nan, 80, 20, 10, 0), (80, 80, 0, 10, 0)]
    runtime = FixedRuntime(boxes, [0] * 4, [0.9, 0.2, 0.9, 0.9])
    assert find(paint(128, 128, []), runtime).scores.tolist() == [0.9]
    assert find(paint(128, 128, []), runtime, score=0.1).scores.tolist() == [0.9, 0.2]


def test_horizontal_boxes_of_slanted_neighbours_may_overlap_more():
    runtime = FixedRuntime([(50, 50, 40, 40, 0), (65, 50, 40, 40, 0), (52, 50, 40, 40, 0)], [0] * 3, [0.9, 0.8, 0.7])
    runtime.spec = replace(runtime.spec, branches=(BranchSpec(("ship",), HeadSpec("gfl")),))
    assert find(paint(128, 128, []), runtime).scores.tolist() == [0.9, 0.8]


def test_candidates_of_one_class_vote_on_the_box_however_they_are_written():
    boxes = [(50, 50, 40, 20, 0), (53, 50, 20, 46, np.pi / 2 + 0.03), (50, 58, 40, 20, 0), (51, 51, 40, 20, 0)]
    found = find(paint(128, 128, []), FixedRuntime(boxes, [0, 0, 0, 1], [0.8, 0.8 * 0.5**0.25, 0.7, 0.5]))
    assert found.scores.tolist() == [0.8]
    assert found.xywha[0] == pytest.approx([51, 50, 42, 20, 0.01])  # the second has half the say, the others none
