"""The page of `detect --out result.html`, used in a real browser."""

import io
from pathlib import Path

import numpy as np
import pytest
import rasterio.warp
from PIL import Image
from support.browser import chromium, open_page
from support.painted import GROUND, paint, write_geotiff

from lookdown import detect
from lookdown.cli import main
from lookdown.formats.results import SceneResult
from lookdown.geometry import Boxes, corners
from lookdown.report.picture import class_colour
from lookdown.report.result import Result
from lookdown.report.viewer.search import Search

pytestmark = pytest.mark.usefixtures("painted")
MODEL = "painted.safetensors"
SHIP, HARBOR = (100, 80, 80, 24, 0.5), (300, 200, 120, 40, -0.3)
NAMES = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>", "\"a\" & 'b' <!--", "$x$ $$y$$", "船 é"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def settle(page):
    """Wait until the page has drawn what it was last asked to."""
    page.wait_for_selector("#view:not(:empty)")
    page.evaluate("""async () => {
        while (pending) await new Promise((done) => setTimeout(done, 20));
        for (let frame = 0; frame < 6; frame++) await new Promise(requestAnimationFrame);
    }""")


def on_screen(page, x, y):
    settle(page)
    view, frame = page.evaluate("map.view"), page.locator("#map").bounding_box()
    across, down = (x - view["x0"]) / (view["x1"] - view["x0"]), (y - view["y0"]) / (view["y1"] - view["y0"])
    return frame["x"] + across * frame["width"], frame["y"] + down * frame["height"]


def shows(page, point, colour):
    """Whether the screen has that colour within two pixels of a place in the image."""
    x, y = on_screen(page, *point)
    shot = page.screenshot(clip={"x": round(x) - 2, "y": round(y) - 2, "width": 5, "height": 5})
    return np.abs(np.asarray(Image.open(io.BytesIO(shot)).convert("RGB"), int) - colour).max(axis=2).min() < 25


def click(page, x, y):
    """The details that a click on a place in the image brings up."""
    page.mouse.click(*on_screen(page, x, y))
    page.wait_for_timeout(350)  # so that two clicks are no double click
    return dict(zip(page.locator("dt").all_text_contents(), page.locator("dd").all_text_contents(), strict=True))


def counts(page):
    return dict(zip(*(page.locator(part).all_text_contents() for part in (".name", ".count")), strict=True))


def save(boxes, classes, size=(400, 300), name="scene"):
    """A page of given objects on plain ground."""
    pixels = np.full((size[1], size[0]), GROUND, np.uint8)
    result = Result(tuple(classes), search=Search((0.3,) * len(classes), arrays={name: pixels}))
    result.add(SceneResult(name, "", *size, None, boxes, classes))
    result.save("page.html")
    return Path("page.html")


def test_boxes_lie_on_their_objects_and_a_click_tells_of_them(browser):
    write_geotiff("scene.tif", paint(400, 300, [SHIP, HARBOR], [0, 1]))
    main(["detect", MODEL, "scene.tif", "--out", "page.html"])
    harbor = next(one for one in detect(MODEL, "scene.tif") if one.name == "harbor")
    with open_page(browser, Path("page.html")) as page:
        assert shows(page, SHIP[:2], (50, 0, 255)) and shows(page, (100, 250), (GROUND,) * 3)
        assert all(shows(page, corner, class_colour(1)) for corner in harbor.corners)
        assert page.inner_text("#total") == "2 objects" and counts(page) == {"ship": "1", "harbor": "1"}

        before, anchor = page.evaluate("map.view.zoom"), on_screen(page, *SHIP[:2])
        page.mouse.move(*anchor)
        page.mouse.wheel(0, -200)
        page.wait_for_function("(zoom) => map.view.zoom > 1.2 * zoom", arg=before)
        page.mouse.down(), page.mouse.move(anchor[0] + 200, anchor[1] + 100, steps=4), page.mouse.up()
        assert on_screen(page, *SHIP[:2]) == pytest.approx(np.add(anchor, (200, 100)), abs=2)
        page.set_viewport_size({"width": 1100, "height": 900})
        assert np.subtract(on_screen(page, 50, 50), on_screen(page, 0, 0)).std() < 0.1  # pixels stay square

        told = click(page, 100 + 35 * np.cos(0.5), 80 + 35 * np.sin(0.5))
        (lon,), (lat,) = rasterio.warp.transform("EPSG:32633", "EPSG:4326", [500_050], [4_999_960])
        assert (told["Class"], told["Score"]) == ("ship", "0.900")
        assert [float(part) for part in told["Lat, lon"].split(",")] == pytest.approx([lat, lon], abs=1e-5)
        assert [float(part) for part in told["Size"].removesuffix("m").split("×")] == pytest.approx([40, 12], abs=1.5)
        assert click(page, 100 + 35 * np.cos(0.5), 80 - 35 * np.sin(0.5)) == {}


def test_the_slider_and_the_toggles_filter_and_names_stay_text(browser):
    xywha = np.array([(50 + 70 * index, 200, 40, 20, 0) for index in range(5)], float)
    path = save(Boxes(xywha, range(5), [0.9, 0.8, 0.7, 0.6, 0.301]), NAMES, name=NAMES[0] + NAMES[1])
    edges = corners(xywha)[:, :2].mean(axis=1)
    with open_page(browser, path) as page:
        assert click(page, 120, 200)["Class"] == NAMES[1]
        assert counts(page) == dict.fromkeys(NAMES, "1") and page.inner_text("h1") == NAMES[0] + NAMES[1]
        assert page.locator("img").count() == 0 and shows(page, edges[3], class_colour(3))
        page.fill("#score", "0.7")
        assert list(counts(page).values()) == list("11100") and not shows(page, edges[3], class_colour(3))
        page.get_by_role("checkbox").nth(1).uncheck()
        assert page.inner_text("#total") == "2 of 5 objects" and page.is_hidden("#details")
        assert click(page, 120, 200) == {} and not shows(page, edges[1], class_colour(1))
        page.click("#next"), page.click("#next")
        assert page.inner_text("dd >> nth=0") == NAMES[2]
        page.click("text=only >> nth=1")
        assert page.inner_text("#total") == "1 of 5 objects"


def test_adjoining_rasters_count_an_object_once_and_both_show_it(browser):
    whole = paint(512, 256, [(250, 128, 60, 20, 0), (420, 60, 60, 20, 0)], [0, 1])
    write_geotiff("a.tif", whole[:, :320]), write_geotiff("b.tif", whole[:, 192:], west=500_096)
    Image.fromarray(paint(128, 128, [])).save("$x$ & é.png"), Path("torn.png").write_bytes(b"no picture")
    found = detect(MODEL, "$x$ & é.png", "a.tif", "b.tif", "torn.png", out="page.html")
    assert len(found) == 2
    with open_page(browser, Path("page.html")) as page:
        settle(page)
        assert page.locator("#scenes option").all_text_contents() == ["$x$ & é (0)", "a (1)", "b (1)"]
        assert "torn" in page.inner_text(".warning") and counts(page) == {"ship": "1 / 1", "harbor": "0 / 1"}
        page.select_option("#scenes", index=2)
        assert click(page, 58, 128)["Counted in"] == "a" and "Counted in" not in click(page, 228, 60)
        assert shows(page, (228, 60), (100, 0, 255))
        page.click("#next")
        assert page.input_value("#scenes") == "a (1)"


def test_no_objects(browser):
    detect(MODEL, paint(33, 7, []), out="page.html")
    with open_page(browser, Path("page.html")) as page:
        assert shows(page, (16, 3), (GROUND,) * 3) and page.inner_text("#total") == "No objects found"
        page.click("#next")
        assert click(page, 16, 3) == {}


def test_a_crowd_is_dots_until_it_is_zoomed_into(browser):
    rows, columns = np.indices((250, 400)).reshape(2, -1)
    xywha = np.column_stack([4 + 8 * columns, 4 + 8 * rows, np.tile([5, 3, 0], (100_000, 1))])
    labels = rows // 25 * 10 + columns // 40
    path = save(Boxes(xywha, labels), [f"class {label}" for label in range(100)], size=(3200, 2400))
    with open_page(browser, path) as page:
        assert shows(page, (480, 300), class_colour(11)) and shows(page, (2720, 1900), class_colour(98))
        assert not shows(page, (2720, 2050), class_colour(98)) and "zoom in" in page.inner_text("#view")
        assert page.inner_text("#total") == "100,000 objects" and set(counts(page).values()) == {"1,000"}
        page.evaluate("map.look(2724, 1900, 12)")
        assert shows(page, (2724, 1898.5), class_colour(98)) and shows(page, (2724, 1900), (GROUND,) * 3)
        assert click(page, 2724, 1900)["Pixel x, y"] == "2724.0, 1900.0"
