import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.enums import Resampling
from support.rasters import GRID, UTM, texture, write_raster

import lookdown.imagery.raster
from lookdown.imagery import open_raster

NOISE = np.random.default_rng(0).integers(0, 256, (90, 130, 3), np.uint8)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.floats(0.02, 2.5), st.integers(-40, 150), st.integers(-40, 150), st.integers(1, 90), st.integers(1, 3))
def test_a_scaled_pixel_does_not_depend_on_the_window(scale, x, y, side, bands):
    mask = np.zeros((90, 130, bands), bool)
    mask[30:50, 45:80] = True
    raster = open_raster(np.ma.array(NOISE[..., :bands], mask=mask))
    whole, part = raster.read(-40, -40, 300, 300, scale), raster.read(x, y, side, side, scale)
    same = np.s_[y + 40 : y + 40 + side, x + 40 : x + 40 + side]
    assert np.array_equal(part.pixels, whole.pixels[same]) and part.pixels.flags.c_contiguous
    assert np.array_equal(np.ones((side, side)) if part.valid is None else part.valid, whole.valid[same])
    assert not whole.pixels[~whole.valid].any()


@pytest.mark.parametrize(("scale", "method"), [(0.1, "AREA"), (0.5, "AREA"), (0.7, "AREA"), (2.0, "LINEAR")])
def test_resampling_agrees_with_opencv(scale, method):
    expected = cv2.resize(NOISE, None, fx=scale, fy=scale, interpolation=getattr(cv2, f"INTER_{method}"))
    raster = open_raster(NOISE)
    patch = raster.read(0, 0, *raster.scaled_size(scale), scale)
    assert patch.valid is None and np.abs(patch.pixels.astype(int) - expected).max() <= 1


def test_reading_in_pieces_changes_nothing(monkeypatch):
    expected = open_raster(NOISE).read(0, 0, 39, 27, 0.3).pixels
    monkeypatch.setattr(lookdown.imagery.raster, "PIECE_PIXELS", 2000)
    assert np.array_equal(open_raster(NOISE).read(0, 0, 39, 27, 0.3).pixels, expected)


def test_nodata_does_not_darken_its_border():
    pixels = np.ma.masked_equal(np.where(np.tri(60, dtype=bool), 200, 0).astype(np.uint8), 0)
    patch = open_raster(pixels).read(0, 0, 20, 20, 0.33)
    assert np.abs(patch.pixels[patch.valid].astype(int) - 200).max() <= 2 and 0.4 < patch.valid.mean() < 0.6


def test_overviews_are_used_only_when_fine_enough(tmp_path):
    path = write_raster(tmp_path / "a.tif", np.full((401, 403), 50, np.uint8), tiled=True)
    with rasterio.open(path, "r+") as data:
        data.build_overviews([2, 4], Resampling.average)
        data.write(np.full((1, 401, 403), 200, np.uint8))  # the overviews keep the old value
    with open_raster(path) as raster:
        seen = [np.unique(raster.read(0, 0, *raster.scaled_size(s), s).pixels).tolist() for s in (0.6, 0.5, 0.2)]
    assert seen == [[200], [50], [50]]


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "compress": "deflate"}, {"interleave": "band"}])
def test_threads_read_any_layout_alike(tmp_path, layout):
    pixels, origins = texture(600, 600), [(x, y) for x in range(0, 500, 70) for y in range(0, 500, 90)]
    with open_raster(write_raster(tmp_path / "a.tif", pixels, **layout)) as raster, ThreadPoolExecutor(4) as pool:
        for (x, y), patch in zip(origins, pool.map(lambda at: raster.read(*at, 100, 100), origins), strict=True):
            assert np.array_equal(patch.pixels, pixels[y : y + 100, x : x + 100])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("tiled", [True, False])
def test_memory_does_not_follow_the_area(tmp_path, tiled):
    path = tmp_path / "huge.tif"
    rasterio.open(path, "w", "GTiff", 40_000, 40_000, 3, UTM, GRID, "uint8", tiled=tiled, sparse_ok=True).close()
    scan = f"""
from lookdown.imagery import open_raster
raster = open_raster({str(path)!r})
for y in range(0, 4096, 512):
    for x in range(0, 40_000, 4000):
        raster.read(x, y, 4000, 512)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    assert int(subprocess.check_output([sys.executable, "-c", scan])) < 300_000  # kB, of the 490 MB that were read
