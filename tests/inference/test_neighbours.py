from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
import rasterio.warp
from rasterio.vrt import WarpedVRT
from support.painted import assert_one_box_each, paint, write_geotiff

from lookdown import LookdownError, detect
from lookdown.geometry import Boxes

MODEL = "painted.safetensors"
TRUTH = [
    (100, 100, 40, 16, 0.5),
    (300, 120, 30, 16, 0),  # on one border
    (330, 300, 220, 30, 0.6),  # long, over the corner of four files
    (450, 296, 40, 20, 1.5),
    (320, 520, 20, 20, 0),  # within the overlap
]
pytestmark = pytest.mark.usefixtures("painted")


def cut_into_files(overlap):
    scene = paint(600, 600, TRUTH)
    for x in 0, 300:
        for y in 0, 300:
            part = scene[y : y + 300 + overlap, x : x + 300 + overlap]
            write_geotiff(f"{x}_{y}.tif", part, west=500_000 + x / 2, north=5_000_000 - y / 2)


def in_scene_pixels(found):
    quads = [
        rasterio.warp.transform(
            scene.crs, "EPSG:32633", *scene.georeference.to_map(scene.boxes.corners).reshape(-1, 2).T
        )
        for scene in found.scenes
    ]
    return Boxes.from_quads(((np.hstack(quads).T - (500_000, 5_000_000)) * (2, -2)).reshape(-1, 4, 2))


@pytest.mark.parametrize("overlap", [0, 50])
def test_an_object_on_the_border_of_files_gets_one_whole_box(overlap, capsys):
    cut_into_files(overlap)
    found = detect(MODEL, "*.tif")
    assert_one_box_each(in_scene_pixels(found), detect(MODEL, paint(600, 600, TRUTH)).boxes.xywha, least=0.99)
    assert "count once" in capsys.readouterr().err


def test_neighbours_may_have_another_crs_and_resolution():
    cut_into_files(10)
    with rasterio.open("300_300.tif") as file, WarpedVRT(file, crs="EPSG:4326", nodata=0) as warped:
        rasterio.shutil.copy(warped, "degrees.tif")
    Path("300_300.tif").unlink()
    finer = paint(600, 600, TRUTH)[:300, 300:].repeat(3, axis=0).repeat(3, axis=1)
    write_geotiff("300_0.tif", finer, west=500_150, metres=0.5 / 3)
    assert_one_box_each(in_scene_pixels(detect(MODEL, "*.tif")), TRUTH, least=0.7)


def test_labels_and_separate_files_keep_their_own_objects():
    for date in "may", "june":
        write_geotiff(f"{date}.tif", paint(200, 200, TRUTH[:1]))
    assert len(detect(MODEL, "*.tif")) == 1
    assert len(detect(MODEL, "*.tif", separate=True)) == len(detect(MODEL, "*.tif", out="out", format="dota")) == 2
    with pytest.raises(LookdownError, match="separate=True"):
        detect(MODEL, "*.tif").save("later", "dota")
    detect(MODEL, "*.tif", separate=True).save("later", "dota")
    assert sum(len(file.read_text().splitlines()) for file in Path("later").iterdir()) == 2


def test_a_damaged_neighbour_fails_alone():
    cut_into_files(0)
    damaged = Path("300_300.tif")
    damaged.write_bytes(damaged.read_bytes()[:2000])
    found = detect(MODEL, "*.tif")
    assert (list(found.failures), found.searched) == (["300_300"], 3)
