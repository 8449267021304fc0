"""What goes into a page, a notebook's display and a GeoDataFrame. None of this needs a browser."""

import base64
import io
import json
import re
import subprocess
import sys
from html import unescape
from pathlib import Path

import geopandas
import numpy as np
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from PIL import Image
from support.painted import GROUND, paint, write_geotiff

from lookdown import LookdownError, detect
from lookdown.formats.results import SceneResult
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster
from lookdown.report.result import Result
from lookdown.report.viewer import pieces, pyramid
from lookdown.report.viewer.search import Search

pytestmark = pytest.mark.usefixtures("painted")
MODEL = "painted.safetensors"
SHIP = (100, 80, 40, 16, 0.5)


def block(name):
    return json.loads(re.search(f'id="{name}">(.*?)</script>', Path("page.html").read_text("utf-8"), re.S)[1])


def decode(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.split(",")[1]))), int)


def sharpest(x, y):
    """The step of the finest imagery at a place, and its colour there."""
    under = [one for one in block("imagery-0") if one[1] <= x < one[1] + one[3] and one[2] <= y < one[2] + one[4]]
    step, left, top, _, _, address = min(under)
    return step, decode(address)[(y - top) // step, (x - left) // step]


def test_a_large_scene_keeps_to_the_budget_and_is_sharp_at_its_objects(monkeypatch, capsys):
    monkeypatch.setattr(pyramid, "MOST_PIXELS", 700_000), monkeypatch.setattr(pyramid, "MOST_BYTES", 350_000)
    ships = [SHIP, (1900, 1410, 40, 16, 0)]
    pixels = paint(2001, 1503, ships)
    pixels[200:1300] = np.random.default_rng(0).integers(0, 140, pixels[200:1300].shape)
    detect(MODEL, pixels, out="page.html")
    addresses = [piece[-1] for piece in block("imagery-0")]
    assert sum(decode(address).size // 3 for address in addresses) <= 700_000 and sum(map(len, addresses)) <= 370_000
    for x, y, *_ in ships:
        step, colour = sharpest(x, y)
        assert step == 1 and colour == pytest.approx((50, 0, 255), abs=12)
    assert sharpest(1000, 700)[0] == 4 and "imagery is reduced" in capsys.readouterr().err


def test_the_page_shows_the_area_in_the_chosen_bands():
    pixels = paint(1200, 900, [SHIP, (700, 500, 40, 16, 0)])
    write_geotiff("scene.tif", np.dstack([np.full((900, 1200, 2), 200, np.uint8), pixels[..., ::-1]]))
    plot = shapely.box(500_300, 4_999_700, 500_400, 4_999_800)
    geopandas.GeoSeries([plot], crs="EPSG:32633").to_file("plot.gpkg")
    write_geotiff("elsewhere.tif", np.full((64, 64, 5), GROUND, np.uint8), west=600_000)
    detect(MODEL, "scene.tif", "elsewhere.tif", out="page.html", area="plot.gpkg", bands="5,4,3")
    (scene,) = block("data")["scenes"]
    assert scene["window"] == [472, 272, 928, 728] and scene["pixel_x"] == pytest.approx([700], abs=1)
    assert shapely.Polygon(np.transpose(scene["rings"][0])).equals(shapely.box(600, 400, 800, 600))
    assert sharpest(700, 500)[1] == pytest.approx((50, 0, 255), abs=12)


@pytest.mark.parametrize("held", [100_000, 10**7])
def test_every_level_shows_a_window_in_its_place(monkeypatch, held):
    monkeypatch.setattr(pieces, "HELD_PIXELS", held)
    rows, columns = np.indices((1001, 1275))
    raster, window = open_raster(np.dstack([columns // 5, rows // 4, 0 * rows]).astype(np.uint8)), (203, 77, 1275, 1001)
    cut = list(pieces.cut_pieces(raster, window, pyramid.plan_levels([(window, Boxes.empty())])[0]))
    assert {piece.step for piece in cut} == {1, 2, 4, 8}
    assert sum(piece.width * piece.height for piece in cut if piece.step == 1) == 1072 * 924
    for piece in cut:
        centre = (piece.x + piece.width / 2) / 5, (piece.y + piece.height / 2) / 4
        assert decode(piece.address).mean(axis=(0, 1))[:2] == pytest.approx(centre, abs=2)


@pytest.mark.parametrize(("out", "drawing"), [("a.html", "viewer.page.cut_pieces"), ("a.png", "picture.draw_scene")])
def test_a_run_stopped_while_drawing_resumes_without_searching(painted, monkeypatch, out, drawing):
    def stop(*_):
        raise KeyboardInterrupt

    write_geotiff("scene.tif", paint(3000, 128, [SHIP]))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(f"lookdown.report.{drawing}", stop)
        detect(MODEL, "scene.tif", out=out)
    assert not Path(out).exists()
    painted.windows.clear()
    assert len(detect(MODEL, "scene.tif", out=out, resume=True)) == 1 and not painted.windows
    assert sorted(map(str, Path().iterdir())) == [out, MODEL, "scene.tif"]


def test_limits_and_other_peoples_pages_are_refused(painted, monkeypatch):
    pixels = paint(256, 128, [SHIP])
    with pytest.raises(LookdownError, match="1,000 images, not 1,001"):
        detect(MODEL, [pixels] * 1001, out="page.html")
    with pytest.raises(LookdownError, match=r"no format.*\.html"):
        detect(MODEL, pixels, out="page.hmtl")
    Path("page.html").write_text("<!doctype html>My notes")
    with pytest.raises(LookdownError, match="--overwrite"):
        detect(MODEL, pixels, out="page.html")
    assert not painted.windows
    detect(MODEL, pixels, out="page.html", overwrite=True)
    detect(MODEL, pixels, pixels).save("page.html")
    monkeypatch.setattr("lookdown.report.viewer.page.MOST_OBJECTS", 2)
    with pytest.raises(LookdownError, match="can show 2 objects"):
        detect(MODEL, [pixels] * 3, out="page.html")
    assert len(block("data")["scenes"]) == 2


def test_other_outputs_import_no_viewer():
    code = "import sys, lookdown.commands.detect; print({'bokeh', 'jinja2', 'geopandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_notebook_shows_a_bounded_summary_with_names_as_text():
    classes = tuple(f"<script>$x$ é {label}" for label in range(100))
    noise = np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)
    names = [f'<img onerror="{index}">' for index in range(50)]
    result = Result(classes, search=Search((0.3,) * 100, arrays=dict.fromkeys(names[1:], noise)))
    for name in names:
        result.add(SceneResult(name, "gone.tif", 600, 600, None, Boxes([SHIP] * 100, range(100)), classes))
    html = result._repr_html_()
    assert len(html) < 1_500_000 and html.count("<img") == 5 and "<script" not in html and "mathjax_ignore" in html
    assert all(text in unescape(html) for text in ("5,000 objects", classes[0], names[1], "and 80 more"))


@pytest.mark.parametrize(
    ("systems", "epsg"),
    [(["EPSG:32633"], 32633), (["EPSG:32633", "EPSG:32634"], 4326), ([None], None), (["EPSG:32633", None], 32633)],
)
def test_a_geodataframe_equals_the_geopackage(systems, epsg):
    pixels = paint(256, 128, [SHIP])
    scenes = [write_geotiff(f"{crs[5:]}.tif", pixels, crs=crs) if crs else pixels for crs in systems]
    frame = detect(MODEL, scenes, out="found.gpkg").to_geodataframe()
    assert_geodataframe_equal(frame, geopandas.read_file("found.gpkg"), check_dtype=False)
    assert (frame.crs and frame.crs.to_epsg()) == epsg and len(frame) == len(systems)
    first = (frame.to_crs(32633) if epsg else frame).geometry[0].centroid
    assert (first.x, first.y) == pytest.approx((500_050, 4_999_960) if epsg else SHIP[:2], abs=1)


def test_a_geodataframe_of_nothing_and_without_geopandas(monkeypatch):
    found = detect(MODEL, write_geotiff("scene.tif", paint(64, 64, [])))
    frame = found.to_geodataframe()
    assert frame.empty and frame.crs.to_epsg() == 32633 and {"class", "score", "geometry"} <= set(frame)
    monkeypatch.setitem(sys.modules, "geopandas", None)
    with pytest.raises(LookdownError, match="pip install geopandas"):
        found.to_geodataframe()
