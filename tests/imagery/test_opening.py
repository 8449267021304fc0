import struct
import subprocess
import sys
import zlib

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image, ImageOps
from rasterio.enums import ColorInterp
from support.rasters import GRID, UTM, serving, texture, write_raster

from lookdown.errors import LookdownError
from lookdown.imagery import image_size, open_for, open_raster

PIXELS, RGB = texture(), ("red", "green", "blue")


def whole(source, opener=open_raster, **options):
    with opener(source, **options) as raster:
        return raster.band_names, raster.read(0, 0, raster.width, raster.height)


def tagged(*names):
    return lambda data: setattr(data, "colorinterp", [ColorInterp[name] for name in names])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_viewers_do(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(PIXELS).save(path := tmp_path / "photo.JPG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(path))
    assert image_size(path) == expected.size
    assert np.abs(whole(path)[1].pixels.astype(int) - expected).max() <= 2
    with open_raster(path) as raster:
        small = raster.read(0, 0, *raster.scaled_size(0.25), 0.25).pixels
    assert np.abs(small.astype(int) - expected.reduce(4)).mean() < 8


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [*((mode, "png") for mode in ("1", "L", "LA", "P", "RGB", "RGBA")), ("RGB", "bmp"), ("RGB", "webp"), ("P", "gif"),
     ("L", "jpg"), ("CMYK", "jpg"), ("CMYK", "tif"), ("RGB", "tif"), ("RGB", "jp2"), ("1", "tif")],
)  # fmt: skip
def test_photos_look_as_in_pillow(tmp_path, mode, suffix):
    Image.fromarray(PIXELS).convert(mode).save(path := tmp_path / f"é a.b.{suffix}")
    names, patch = whole(path, open_for, band_names=RGB)
    assert names == RGB and patch.valid is None
    assert np.abs(patch.pixels.astype(int) - Image.open(path).convert("RGB")).max() <= 2


def test_a_photo_needs_no_gdal(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.jpg")
    code = f"import sys, lookdown.imagery as i; r = i.open_raster({str(path)!r}); r.read(0, 0, 9, 9); r.resolution"
    subprocess.run([sys.executable, "-c", code + "; assert not {'rasterio', 'numba'} & set(sys.modules)"], check=True)


def test_a_16_bit_png_keeps_its_low_bits(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), PIXELS[..., ::-1].astype(np.uint16) * 2)
    assert np.corrcoef(whole(path)[1].pixels.ravel(), PIXELS.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("kind", ["tif", "png", "array"])
def test_alpha_is_a_mask_and_infrared_is_data(tmp_path, kind):
    def stored(fourth):
        pixels = np.dstack([PIXELS, fourth])
        if kind == "png":
            Image.fromarray(pixels).save(tmp_path / "a.png")
            return tmp_path / "a.png"
        return pixels if kind == "array" else write_raster(tmp_path / "a.tif", pixels)  # which GDAL tags as RGBA

    alpha = np.tri(200, 300, dtype=np.uint8) * 255
    names, patch = whole(stored(alpha))
    assert names == RGB and np.array_equal(patch.valid, alpha > 0)
    assert np.array_equal(patch.pixels, PIXELS * (alpha > 0)[..., None])
    if kind != "png":
        names, patch = whole(stored(infrared := texture(seed=1, bands=1)))
        assert names == (*RGB, "nir") and patch.valid is None and np.array_equal(patch.pixels[..., 3:], infrared)


def test_order_follows_tags_and_descriptions(tmp_path):
    by_tag = write_raster(tmp_path / "a.tif", PIXELS[..., ::-1], then=tagged("blue", "green", "red"))
    assert np.array_equal(whole(by_tag)[1].pixels, PIXELS)
    assert whole(by_tag, bands=[1])[0] == ("blue",)
    described = write_raster(
        tmp_path / "b.tif",
        PIXELS[..., [2, 1, 0, 1]],
        photometric="minisblack",
        then=lambda data: setattr(data, "descriptions", ["Blue", "Green", "Red", "Near-infrared"]),
    )
    assert whole(described)[0] == (*RGB, "nir")
    assert np.array_equal(whole(described, open_for, band_names=RGB)[1].pixels, PIXELS)


def test_bands_are_fitted_to_a_model(tmp_path):
    dozen = write_raster(tmp_path / "dozen.tif", pixels := texture(bands=12))
    assert np.array_equal(whole(dozen)[1].pixels, pixels)
    assert np.array_equal(whole(dozen, open_for, band_names=RGB, bands=[4, 3, 2])[1].pixels, pixels[..., [3, 2, 1]])
    assert np.array_equal(whole(dozen, open_for, band_names=("band9", "band2"))[1].pixels, pixels[..., [8, 1]])
    gray = whole(PIXELS, open_for, band_names=("gray",))[1].pixels[..., 0]
    assert np.abs(gray - PIXELS @ [0.299, 0.587, 0.114]).max() < 1
    with pytest.raises(LookdownError, match=r"takes 4 bands.*has 3 bands.*--bands"):
        open_for(PIXELS, (*RGB, "nir"))
    with pytest.raises(LookdownError, match=r"takes 3 bands.*has 12 bands.*--bands"):
        open_for(dozen, RGB)
    with pytest.raises(LookdownError, match="from 1 to 12"):
        open_raster(dozen, bands=[0, 1])
    with pytest.raises(LookdownError, match="transpose"):
        open_raster(PIXELS.transpose(2, 0, 1))


def test_palette_and_internal_mask(tmp_path):
    colours = {0: (0, 0, 0, 255), 1: (10, 20, 30, 255), 2: (200, 100, 0, 255)}
    indices = np.array([[0, 1, 2]], np.uint8)
    names, patch = whole(
        write_raster(tmp_path / "a.tif", indices, nodata=0, then=lambda d: d.write_colormap(1, colours))
    )
    assert names == RGB and patch.pixels[0, 1:].tolist() == [[10, 20, 30], [200, 100, 0]]
    assert patch.valid.tolist() == [[False, True, True]]
    mask = np.tri(200, 300, dtype=bool)
    assert np.array_equal(
        whole(write_raster(tmp_path / "b.tif", PIXELS, then=lambda d: d.write_mask(mask)))[1].valid, mask
    )


def test_white_nodata_spares_bright_objects(tmp_path):
    pixels = PIXELS.copy()
    pixels[:, :90] = pixels[50:80, 150:200] = pixels[100:, 220:, 0] = 255  # a collar, a white roof, a red field
    with open_raster(write_raster(tmp_path / "a.tif", pixels, nodata=255)) as raster:
        patch = raster.read(0, 0, 300, 200)
        assert not patch.valid[:, :90].any() and patch.valid[:, 90:].all()
        assert np.array_equal(patch.pixels[:, 90:], pixels[:, 90:])
        assert np.array_equal(raster.read(85, 45, 80, 10).valid, patch.valid[45:55, 85:165])


@pytest.mark.parametrize(("driver", "name"), [("COG", "a.tiff"), ("VRT", "a.vrt"), ("HFA", "a.img")])
def test_other_containers(tmp_path, driver, name):
    rasterio.shutil.copy(write_raster(tmp_path / "plain.tif", PIXELS), tmp_path / name, driver=driver)
    with open_raster(tmp_path / name) as raster:
        assert raster.resolution == 0.5 and np.array_equal(raster.read(0, 0, 300, 200).pixels, PIXELS)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.jpg", None), ("a.png", None), ("a.bmp", None), ("a.tif", {}), ("a.tif", {"tiled": True, "compress": "jpeg"}),
     ("a.jpg", {"driver": "JPEG"}), ("a.png", {"driver": "PNG"}), ("a.jp2", {"driver": "JP2OpenJPEG"})],
)  # fmt: skip
def test_a_damaged_file_is_an_error_or_data(tmp_path, name, options):
    path, random = tmp_path / name, np.random.default_rng(0)
    Image.fromarray(PIXELS).save(path) if options is None else write_raster(path, PIXELS, **options)
    data = path.read_bytes()
    for share in 0, 0.002, 0.6:
        path.write_bytes(data[: int(len(data) * share)])
        with pytest.raises(LookdownError, match=name):
            whole(path)
    for _ in range(15):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(0, 300, 3)] = random.integers(0, 256, 3)
        path.write_bytes(damaged.tobytes())
        try:
            with open_raster(path) as raster:
                assert raster.read(0, 0, 64, 64).pixels.shape[:2] == (64, 64) and (raster.resolution or 1) > 0
        except LookdownError as error:
            assert str(error)


def test_a_mosaic_with_a_missing_tile_is_an_error(tmp_path):
    rasterio.shutil.copy(write_raster(tmp_path / "tile.tif", PIXELS), tmp_path / "a.vrt", driver="VRT")
    (tmp_path / "tile.tif").unlink()
    for _ in range(2):
        with pytest.raises(LookdownError, match=r"tile\.tif"):
            whole(tmp_path / "a.vrt")
    with pytest.raises(LookdownError, match=r"tile\.tif: No such file"):
        open_raster(tmp_path / "tile.tif")


def test_images_past_the_limits_are_refused_unread(tmp_path):
    blocks = {"tiled": True, "blockxsize": 20_000, "blockysize": 20_000, "compress": "deflate", "sparse_ok": True}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 20_000, 20_000, 3, UTM, GRID, "uint8", **blocks).close()
    with pytest.raises(LookdownError, match="limit of 1 GiB"):
        open_raster(tmp_path / "a.tif")
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 900_000, 900_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(LookdownError, match=r"a\.png.*limit"):
        open_raster(path)


def test_a_url_is_read_in_ranges_and_a_refusal_is_an_error(tmp_path):
    path = write_raster(tmp_path / "scene.tif", pixels := texture(1500, 1500), tiled=True)
    with serving(tmp_path) as (url, sent):
        with open_raster(f"{url}/scene.tif?token=a.b") as raster:
            assert (raster.name, raster.resolution) == ("scene", 0.5)
            assert np.array_equal(raster.read(800, 800, 99, 99).pixels, pixels[800:899, 800:899])
        assert sum(size for _, size in sent) < path.stat().st_size / 5 and len(sent) < 10
        with pytest.raises(LookdownError, match="404"):
            open_raster(f"{url}/other.tif")
    with serving(tmp_path, fail_from=10**6) as (url, _), pytest.raises(LookdownError, match=r"scene\.tif"):
        whole(f"{url}/scene.tif")


def test_a_file_cannot_make_us_fetch_a_url(tmp_path):
    rasterio.shutil.copy(write_raster(tmp_path / "tile.tif", PIXELS), tmp_path / "a.vrt", driver="VRT")
    with serving(tmp_path) as (url, sent):
        text = (tmp_path / "a.vrt").read_text().replace('"1">tile.tif', f'"0">/vsicurl/{url}/tile.tif')
        (tmp_path / "photo.tif").write_text(text)
        with pytest.raises(LookdownError, match="not recognized"):
            whole(tmp_path / "photo.tif")
        assert not sent
