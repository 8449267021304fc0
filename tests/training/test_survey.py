from dataclasses import replace

import pytest

from lookdown import LookdownError
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.read import read_dataset
from lookdown.geometry import Boxes
from lookdown.training.recipe import Preset
from lookdown.training.survey import Survey, choose_scale, fit_preset, survey


def objects_of(*sizes):
    image = LabelledImage("a", None, Boxes([[0, 0, size, size, 0] for size in sizes], range(len(sizes))))
    return Survey(Dataset(tuple(map(str, sizes)), (image,), "dota"), ("gray",), {}, {"a": None}, None)


@pytest.mark.parametrize("size", [8, 20, 50, 200, 800])
def test_objects_of_any_one_size_come_out_easy_to_see(size):
    assert 13 <= size * choose_scale(objects_of(size)) <= 32


def test_a_wide_range_of_sizes_gets_more_levels_and_room():
    found = objects_of(8, 800)
    scale = choose_scale(found)
    preset = fit_preset(Preset(), found, scale)
    assert preset.pyramid.strides == (4, 8, 16, 32, 64)
    assert preset.crops.size >= 800 * scale
    assert fit_preset(Preset(), objects_of(30, 200), 1).pyramid.strides == (8, 16, 32)


@pytest.mark.parametrize(("size", "finest"), [(8, 4), (12, 4), (17, 4), (20, 8), (200, 8)])
def test_objects_that_stay_small_get_the_finest_level(size, finest):
    found = objects_of(size)
    assert fit_preset(Preset(), found, choose_scale(found)).pyramid.strides[0] == finest


def test_boxes_that_cannot_be_learnt_are_counted(bars, capsys):
    data = read_dataset(bars)
    boxes = Boxes([[50, 50, 0, 20, 0], [5000, 50, 20, 20, 0], [50, 50, 20, 20, 0]], [0, 0, 1])
    found = survey(replace(data, images=(replace(data.images[0], boxes=boxes),)), None, None)
    assert found.data.classes == data.classes[1:]
    assert found.data.images[0].boxes.labels.tolist() == [0]
    assert "Left out 2 boxes" in capsys.readouterr().err
    with pytest.raises(LookdownError, match="no object"):
        survey(replace(data, images=(replace(data.images[0], boxes=boxes[:2]),)), None, None)
