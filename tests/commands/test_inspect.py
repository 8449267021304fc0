"""`inspect` on data sets, rasters and models."""

import json
import shutil

import numpy as np
import pytest
import rasterio
from PIL import Image
from support.labelled import LINE, SAMPLES, make
from support.models import random_model

from lookdown import LookdownError, inspect
from lookdown.cli import main
from lookdown.model.file import save_model
from lookdown.report.picture import class_colour
from lookdown.report.problems import similar_names


def test_a_data_set_in_numbers(tmp_path, capsys):
    make(tmp_path, SAMPLES["dota"][1] | {"a.png": None, "b.txt": "", "b.png": (400, 300)})
    main(["inspect", str(tmp_path), "--json"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["format"], facts["images"], facts["classes"]) == ("dota", 2, {"ship": 1, "tennis court": 1})
    whole = facts["splits"]["all"]
    assert whole["image_width_px"] == {"min": 200, "median": 300, "max": 400}
    assert (whole["background_images"], whole["resolution_m"]["median"]) == (1, 0.5)
    assert [whole["classes"]["ship"][side]["median"] for side in ("length_px", "width_px")] == [50, 10]
    lines = [line.split() for line in str(inspect(tmp_path)).splitlines()]
    assert ["tennis", "court", "1", "1", "0", "40", "30"] in lines


def test_what_would_hurt_training_is_named(tmp_path):
    odd = "5 5 9 5 9 5 5 5 ships\n900 5 910 5 910 9 900 9 ship\n"
    labels = {
        "train/a.txt": LINE * 2 + odd,
        "train/lost.txt": LINE,
        "train/broken.txt": "",
        "val/b.txt": LINE.replace("ship", "buoy"),
    }
    make(tmp_path, labels | {"train/a.png": None, "train/new.png": None, "train/broken.png": b"\x89PNG"})
    shutil.copy(tmp_path / "train/a.png", tmp_path / "val/b.png")
    facts = inspect(tmp_path, json=True)
    assert facts["notes"][0].endswith("(1): new.png")
    assert set(facts["problems"]) == {
        "train: Degenerate boxes, under a pixel wide (1): a",
        "train: Boxes wholly outside their image (1): a",
        "train: Boxes drawn on top of another (1): a",
        "train: Images that cannot be read (1): broken",
        "train: Labels without an image (1): lost",
        "Class names that may mean the same (1): ship ~ ships",
        "Classes that the training split lacks (1): buoy",
        "Classes that the validation split lacks (2): ship, ships",
        "Classes with fewer than 10 objects to learn from (2): ship, ships",
        "Duplicate images across splits (1): train/a = val/b",
    }


def test_similar_names():
    names = ["storage tank", "storage-tank", "vehicle", "vehcile", "car", "cat", "type 1", "type 2", "café", "cafe"]
    assert similar_names(names) == [("café", "cafe"), ("storage tank", "storage-tank"), ("vehicle", "vehcile")]


def test_the_contact_sheet_draws_labels_where_they_are(tmp_path):
    make(tmp_path, {"set/a.txt": "50 40 120 40 120 80 50 80 ship"})
    Image.new("RGB", (320, 320)).save(tmp_path / "set/a.png")
    inspect(tmp_path / "set", sheet=tmp_path / "sheet.png")
    pixels = np.asarray(Image.open(tmp_path / "sheet.png"))[25:320].astype(int)
    rows, columns = np.nonzero(abs(pixels - class_colour(0)).max(axis=2) < 60)
    assert [columns.min(), rows.min() + 25, columns.max(), rows.max() + 25] == pytest.approx([50, 40, 120, 80], abs=2)
    with pytest.raises(LookdownError, match="also an input"):
        inspect(tmp_path / "set", sheet=tmp_path / "set/a.png", overwrite=True)


def test_a_raster(tmp_path):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 500_000, 0, -2, 60)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 40, 30, 1, dtype="uint16", **place):
        pass
    facts = inspect(tmp_path / "a.tif", json=True)
    assert (facts["width"], facts["height"], facts["type"], facts["crs"]) == (40, 30, "uint16", "EPSG:32633")
    assert facts["bounds"] == [500_000, 0, 500_080, 60]
    assert (facts["resolution_m"], facts["bounds_lon_lat"][0]) == pytest.approx((2, 15), abs=0.01)


def test_a_model(tmp_path):
    model = random_model(classes=("ship", "small_car"))
    save_model(model, tmp_path / "m.safetensors")
    facts = inspect(tmp_path / "m.safetensors", json=True)
    assert facts["score_thresholds"] == dict(zip(model.spec.classes, model.spec.thresholds, strict=True))
    assert (facts["backbone"]["name"], facts["scale"]) == (model.spec.backbone.name, model.spec.scale)
    assert "classes: ship, small_car" in str(inspect(model))
    assert "card" not in str(inspect(model))


def test_a_card_is_shown_as_written(tmp_path):
    card = {"Range_m": "0.5 to 2\n  by class:  ship", "notes": "word " * 40}
    save_model(random_model(card=card), tmp_path / "m.safetensors")
    assert list(inspect(tmp_path / "m.safetensors", json=True)["card"].items()) == list(card.items())
    shown = str(inspect(tmp_path / "m.safetensors")).partition("\ncard:\n")[2].splitlines()
    assert shown[:4] == ["  Range_m:", "    0.5 to 2", "      by class:  ship", "  notes:"]
    assert [line.count("word") for line in shown[4:]] == [19, 19, 2]


def test_a_missing_path(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["inspect", str(tmp_path / "nothing")])
    assert "nothing does not exist" in capsys.readouterr().err
