"""`evaluate --report`, read in a browser where the page's meaning is at stake."""

import base64
import io
import itertools
import json
import re
import subprocess
import sys
from dataclasses import replace
from urllib.parse import quote

import numpy as np
import pytest
import rasterio
from PIL import Image
from support.browser import chromium, open_page
from support.painted import PaintedRuntime, paint, painted_spec
from support.rasters import GRID, UTM

import lookdown
from lookdown.cli import main
from lookdown.model.file import Model, save_model


def square(x, y=60, half=20):
    return f"{x - half} {y - half} {x + half} {y - half} {x + half} {y + half} {x - half} {y + half}"


def write_case(folder, labels, results, image="a"):
    """`labels` are (class, outline); `results` gives each class's (score, outline)."""
    for part in ("data", "results"):
        (folder / part).mkdir()
    (folder / "data" / f"{image}.txt").write_text("\n".join(f"{quad} {name} 0" for name, quad in labels), "utf-8")
    for name, found in results.items():
        lines = "".join(f"{image} {score} {quad}\n" for score, quad in found)
        (folder / "results" / f"Task1_{quote(name, safe='')}.txt").write_text(lines, "utf-8")
    return ["evaluate", str(folder / "results"), str(folder / "data"), "--report", str(folder / "report.html")]


def cells(page, rows):
    return page.eval_on_selector_all(rows, "rows => rows.map(row => [...row.cells].map(c => c.textContent.trim()))")


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def test_an_extended_model_s_classes_are_set_apart(tmp_path, monkeypatch, browser):
    labels = [("ship", square(60)), ("ship", square(160)), ("harbor", square(260)), ("tree", square(460))]
    words = write_case(tmp_path, labels, {})
    painted = paint(520, 120, [(x, 60, 40, 40, 0) for x in (60, 160, 260, 360)], [0, 1, 1, 0])
    Image.fromarray(painted).save(tmp_path / "data/a.png")
    spec = painted_spec(["Ship"])
    spec = replace(spec, branches=(*spec.branches, replace(spec.branches[0], classes=("harbor",), threshold=0.6)))
    monkeypatch.setattr("lookdown.inference.runtime.open_runtime", lambda *_: PaintedRuntime(spec))
    main(["evaluate", str(save_model(Model(spec, {}), tmp_path / "m.safetensors").path), *words[2:]])

    with open_page(browser, tmp_path / "report.html") as page:
        rows = cells(page, ".scores tbody tr")
        assert [row[0] for row in rows] == [
            "Old classes",
            "ship",
            "New classes",
            "harbor",
            "Only in the labels",
            "tree",
        ]
        assert [rows[1][1], *rows[1][5:]] == ["2", "0.30", "50.0", "50.0", "1", "1"]
        assert rows[3][5:] == ["0.60", "50.0", "100.0", "0", "1"]
        assert cells(page, ".matrix tbody tr") == [
            ["Old classes", "ship", "1", "1", ""],
            ["New classes", "harbor", "", "1", ""],
            ["Only in the labels", "tree", "", "", "1"],
            ["", "background", "1", "", ""],
        ]
        dots = page.eval_on_selector_all("circle", "all => all.map(c => [c.cx.baseVal.value, c.cy.baseVal.value])")
        assert dots == [[50, 50], [100, 50]]
        (miss,) = page.locator("#misses figcaption").all_text_contents()
        assert re.fullmatch(r"wrong class ship as harbor, score 0.90, IoU \S+ in a at 16.,6.", " ".join(miss.split()))
        assert sorted(page.locator("#alarms figure .cause").all_text_contents()) == ["background", "wrong class"]
        assert page.locator("image").count() == 3


def test_names_stay_text_and_no_image_is_needed(tmp_path, browser, capsys):
    names, image = ['<img/src=x/onerror=alert(1)>"', "$x^{{7*7}}$&amp;船"], "'a'&amp;b"
    results = {names[0]: [(0.9, square(160)), (0.8, square(60))], names[1]: []}
    main([*write_case(tmp_path, zip(names, (square(60), square(160)), strict=True), results, image), "--json"])
    assert json.loads(capsys.readouterr().out)["map50"] == 25
    with open_page(browser, tmp_path / "report.html") as page:
        assert {row[0] for row in cells(page, ".scores tbody tr:not(.group)")} == set(names)
        assert page.get_attribute(".matrix .wrong", "title") == f"{names[1]} as {names[0]}"
        assert f"in {image} at 160,60" in page.inner_text("#misses figure")
        assert "without a picture" in page.inner_text("#misses")
        assert page.locator("img, image").count() == 0 < page.locator("#misses polygon.labelled").count()


@pytest.mark.parametrize("classes", [100, 130])
def test_many_classes_and_no_detections(tmp_path, classes):
    labels = [(f"class{k}", square(60 + 50 * k)) for k in range(classes)]
    main(write_case(tmp_path, labels, {name: [] for name, _ in labels}))
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (page.count('class="curve"'), page.count('class="close-up"')) == (classes, 30)
    assert page.count('as background"') == min(classes, 120)
    assert not re.search(r"\bnan\b", page)


def test_one_class_does_not_fill_a_gallery(tmp_path):
    results = {"ship": [(0.99, square(50 * k, 200)) for k in range(50)], "car": [(0.98, square(60, 400))]}
    main(write_case(tmp_path, [("ship", square(60)), ("car", square(160))], results))
    assert (tmp_path / "report.html").read_text("utf-8").count('aria-label="car: background"') == 1


def test_a_close_up_of_a_huge_16_bit_raster_lies_under_its_outline(tmp_path):
    side, x, y = 200_000, 150_100, 120_060
    words = write_case(tmp_path, [("ship", square(x, y))], {"ship": []})
    pixels = np.full((1, 120, 200), 500, np.uint16)
    pixels[:, 40:80, 80:120] = 30_000
    layout = {"tiled": True, "blockxsize": 512, "blockysize": 512, "sparse_ok": True, "compress": "zstd"}
    with rasterio.open(tmp_path / "data/a.tif", "w", "GTiff", side, side, 1, UTM, GRID, "uint16", **layout) as file:
        for top, left in itertools.product(range(side // 16 - 256, side, side // 8), repeat=2):  # ground to stretch by
            file.write(np.full((1, 512, 512), 500, np.uint16), window=((top, top + 512), (left, left + 512)))
        file.write(pixels, window=((y - 60, y + 60), (x - 100, x + 100)))
    main(words)
    page = (tmp_path / "report.html").read_text("utf-8")
    picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))))
    outline = np.array(re.findall(r"[\d.]+", re.search(r'"labelled" points="([^"]+)', page)[1]), float).reshape(4, 2)
    bright = np.argwhere(picture[..., 0] > 200)[:, ::-1]
    assert [*bright.min(0), *bright.max(0) + 1] == pytest.approx([*outline.min(0), *outline.max(0)], abs=2)


def test_only_an_earlier_report_is_replaced_unasked(tmp_path):
    words, report = write_case(tmp_path, [("ship", square(60))], {"ship": [(1, square(60))]}), tmp_path / "report.html"
    report.write_text("<p>mine")
    with pytest.raises(SystemExit, match="1"):
        main(words)
    assert report.read_text() == "<p>mine"
    main([*words, "--overwrite"])
    main([*words, "--voc07"])
    assert "VOC07" in report.read_text("utf-8")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ("a.png", "End it in .html"),
        ("model.html", "also an input. Choose another --report"),
        ("model.html/a.html", "Cannot write"),
    ],
)
def test_the_output_is_checked_before_anything_is_read(tmp_path, report, message):
    (tmp_path / "model.html").write_text("no model")
    with pytest.raises(lookdown.LookdownError, match=message):
        lookdown.evaluate(tmp_path / "model.html", tmp_path / "no data", report=tmp_path / report, overwrite=True)


def test_scoring_alone_loads_nothing_of_the_report(tmp_path):
    words = write_case(tmp_path, [("ship", square(60))], {"ship": []})[:3]
    code = f"import sys, lookdown.cli; lookdown.cli.main({words}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "lookdown.evaluation" in loaded
    assert {"jinja2", "lookdown.report.evaluation"}.isdisjoint(loaded)
