import pytest
import shapely
from support.shapes import TINY, write_bars

import lookdown
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import Boxes
from lookdown.training.budget import GROUND_STEPS, Budget
from lookdown.training.checkpoint import Progress
from lookdown.training.sample import model_pixels, sample
from lookdown.training.validation import apart_from


def dataset(*images):
    return Dataset(("tree",), images, "gis")


def test_validation_ground_and_images_leave_the_training_data():
    boxes = Boxes([[20, 20, 10, 10, 0], [80, 20, 10, 10, 0]])
    data = dataset(LabelledImage("a", "a.tif", boxes, shapely.box(0, 0, 100, 50)), LabelledImage("b", "b.png", boxes))
    val = dataset(LabelledImage("a", "a.tif", boxes[1], shapely.box(60, 0, 100, 50)), data.images[1])
    (left,) = apart_from(data, val).images
    assert left.area.equals(shapely.box(0, 0, 60, 50))
    assert left.boxes.xywha[:, 0].tolist() == [20]


def test_validating_on_the_training_data_is_pointed_out(capsys):
    data = dataset(LabelledImage("a", "a.png", Boxes([[20, 20, 10, 10, 0]])))
    assert apart_from(data, data) == data
    assert "say nothing" in capsys.readouterr().err


def test_a_large_validation_set_takes_only_its_share_of_the_time(monkeypatch):
    progress = Progress("")
    monkeypatch.setattr("lookdown.training.budget.time.monotonic", lambda: progress.step)
    budget = Budget(10, None, 400, 0, closing_steps=5000)
    while progress.done < 1:
        budget.advance(progress, 1)
    assert progress.step == pytest.approx(300 - GROUND_STEPS, abs=6)
    assert budget.affordable == pytest.approx(100 / 5000)


def test_one_large_raster_is_sampled_in_cells_and_keeps_some_objects():
    boxes = Boxes([[x, 7900, 10, 10, 0] for x in range(100, 8000, 200)])
    data, scales = dataset(LabelledImage("a", "a.tif", boxes, shapely.box(0, 0, 8192, 8192))), {"a": 2}
    (part,) = sample(data, scales, 1 / 8).images
    assert model_pixels(dataset(part), scales) == 16384**2 / 8
    assert 0 < len(part.boxes) < 10
    assert shapely.contains_xy(part.area, *part.boxes.xywha[:, :2].T).all()
    assert sample(data, scales, 1) is data


@pytest.mark.parametrize("side", ["train", "val"])
def test_a_damaged_image_stops_the_run_before_it_trains(tmp_path, monkeypatch, side):
    folders = {name: write_bars(tmp_path / name, images=3) for name in ("train", "val")}
    image = folders[side] / "images" / "1.png"
    image.write_bytes(image.read_bytes()[: 2000 if side == "train" else 10])
    monkeypatch.setattr("lookdown.training.loop.Trainer._step", lambda *_: pytest.fail("it trained"))
    with pytest.raises(lookdown.LookdownError, match=r"1\.png"):
        lookdown.train(folders["train"], tmp_path / "m", val=folders["val"], epochs=1, weights="random", set=TINY)
