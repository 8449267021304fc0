import numpy as np
import pytest
from support.rasters import texture, write_raster

from lookdown.imagery import open_raster

PIXELS = (texture(300, 300) ** np.float32(1.5) / 15.5).astype(np.uint8) + 5  # mostly dark, as aerial scenes are


def rendered(source):
    with open_raster(source) as raster:
        return raster.read(0, 0, raster.width, raster.height)


@pytest.mark.parametrize(
    ("dtype", "gain", "offset"),
    [("uint16", 8, 0), ("uint16", 257, 0), ("uint16", 40, 7273), ("float32", 0.3 / 255, 0), ("int16", 12, -900),
     ("float64", 1 / 255, 0.02), ("uint32", 1000, 0), ("complex64", 3j, 0)],
)  # fmt: skip
def test_deeper_data_looks_like_its_8_bit_rendering(tmp_path, dtype, gain, offset):
    path = write_raster(tmp_path / "a.tif", (PIXELS.astype(float) * gain + offset).astype(dtype))
    assert np.abs(rendered(path).pixels.astype(int) - PIXELS).mean() < (20 if offset else 12)


def test_8_bit_values_in_a_wider_type_stay_as_they_are():
    for dtype in "uint16", "int64", "float32":
        assert np.array_equal(rendered((PIXELS // 2).astype(dtype)).pixels, PIXELS // 2)


def test_one_stretch_serves_every_tile_and_layout(tmp_path):
    values = np.hstack([PIXELS, PIXELS.astype(np.uint16) * 8] * 3)
    whole = rendered(write_raster(tmp_path / "striped.tif", values)).pixels
    with open_raster(write_raster(tmp_path / "tiled.tif", values, tiled=True)) as raster:
        assert np.array_equal(raster.read(0, 0, 300, 300).pixels, whole[:, :300])
    assert np.array_equal(rendered(values).pixels, whole)


@pytest.mark.parametrize(
    ("fill", "nodata"), [(np.nan, None), (np.inf, None), (-9999, -9999), (9, 9), (0, None), (-3e38, None)]
)
def test_statistics_skip_the_void(tmp_path, fill, nodata):
    values = PIXELS.astype(np.float32) / 900
    expected = rendered(values).pixels
    patch = rendered(write_raster(tmp_path / "a.tif", np.hstack([values, np.full_like(values, fill)]), nodata=nodata))
    assert np.abs(patch.pixels[:, :300].astype(int) - expected).max() <= 2 and not patch.pixels[:, 300:].any()
    if nodata or not np.isfinite(fill):
        assert patch.valid[:, :300].all() and not patch.valid[:, 300:].any()


def test_a_small_island_of_data_is_found():
    values = np.zeros((3000, 3000), np.uint16)
    values[:100, :100] = PIXELS[:100, :100, 0].astype(np.uint16) * 8
    assert open_raster(values).read(0, 0, 100, 100).pixels.std() > 30


@pytest.mark.parametrize("ships", [1, 40])
def test_radar_keeps_sea_and_faint_ships_apart(ships):
    amplitude = np.random.default_rng(0).rayleigh(40, (400, 400))
    amplitude[100:104, 100:120] = 400
    amplitude[300 : 300 + ships, :50] = 20_000
    pixels = rendered(amplitude.astype(np.uint16)).pixels
    assert 10 < np.median(pixels) < 110 and pixels[100:104, 100:120].min() > np.median(pixels) + 80


def test_clouds_do_not_blacken_the_ground():
    values = PIXELS * np.float32(0.2 / 255)
    values[:60] = 0.95
    ground = rendered(values).pixels[60:]
    assert np.median(ground) > 60 and len(np.unique(ground)) > 80


def test_calm_water_stays_calm():
    water = np.random.default_rng(0).normal([400, 420, 440], 8, (200, 200, 3)).astype(np.uint16)
    assert rendered(water).pixels.std(axis=(0, 1)).max() < 5


def test_colours_keep_their_balance_and_other_bands_their_contrast():
    values = np.dstack([PIXELS * [4.0, 8, 4], PIXELS[..., 0] * 90.0]).astype(np.uint16)
    red, green, _, infrared = rendered(values).pixels.mean(axis=(0, 1))
    assert green > 1.6 * red and infrared == pytest.approx(PIXELS.mean(), rel=0.15)


@pytest.mark.parametrize("value", [0, 700, -5, np.nan])
def test_blank_scenes(value):
    assert len(np.unique(rendered(np.full((80, 100), value, np.float32)).pixels)) == 1


def test_a_small_patch_of_data_between_the_sampled_cells_sets_the_stretch():
    values = np.zeros((130, 9000), np.uint16)
    values[:100, :100] = np.random.default_rng(0).integers(1000, 4000, (100, 100))
    with open_raster(values) as wide, open_raster(values[:100, :100]) as alone:
        assert wide.stretch == alone.stretch
