import numpy as np
from PIL import Image

from lookdown.geometry import Boxes
from lookdown.imagery import open_raster
from lookdown.report.picture import class_colour, draw_boxes, draw_scene, save_picture


def test_outlines_take_their_class_colour_on_a_copy():
    pixels = np.zeros((80, 100), np.uint8)
    drawn = draw_boxes(pixels, Boxes([[50.5, 40.5, 60, 20, np.pi / 2]], [1]), ["a", "b"])
    assert tuple(drawn[40, 40]) == tuple(drawn[10, 50]) == class_colour(1)
    assert not drawn[40, 50].any() and not drawn[40, 20].any() and not pixels.any()


def test_a_scene_is_shrunk_and_gets_a_legend(tmp_path):
    raster, boxes = open_raster(np.full((1000, 2000, 5), 60, np.uint8)), Boxes([[1002, 502, 400, 200, 0]], [2])
    save_picture(draw_scene(raster, boxes, ["a", "b", "<é\n>"], longest=500), tmp_path / "a.png")
    picture = np.asarray(Image.open(tmp_path / "a.png"))
    assert picture.shape[1] == 500 and tuple(picture[125, 200]) == class_colour(2) and (picture[125, 250] == 60).all()
    assert [(picture[250:] == class_colour(label)).all(axis=2).any() for label in range(3)] == [False, False, True]


def test_a_tiny_empty_scene():
    assert draw_scene(open_raster(np.zeros((5, 5), np.uint8)), Boxes.empty(), ["a"])[5:].max() > 200  # its caption
