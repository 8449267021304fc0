import numpy as np
import pytest
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.rpc import RPC
from rasterio.transform import Affine
from support.rasters import GRID, UTM, texture, write_raster

from lookdown.imagery import open_raster

PIXELS, POINTS = texture(100, 100), np.array([[0, 0], [10.5, 70.25], [100, 100]])


@pytest.mark.parametrize(
    ("crs", "transform", "metres", "corner"),
    [
        (UTM, GRID, 0.5, (15, 45.15348)),
        (UTM, GRID @ Affine.rotation(30), 0.5, (15, 45.15348)),
        ("EPSG:4326", Affine(2e-5, 0, 10, 0, -1e-5, 60), 1.115, (10, 60)),
        ("EPSG:3857", Affine(1, 0, 0, 0, -1, 8399737.89), 0.501, (0, 60)),
        ("EPSG:2263", Affine(1, 0, 984250, 0, -1, 0), 0.3048, (-74, 40.16667)),  # feet
        ("EPSG:3035", Affine(2, 0, 4321000, 0, -2, 3210000), 2, (10, 52)),  # northing first
    ],
)
def test_resolution_is_in_metres_and_longitude_first(tmp_path, crs, transform, metres, corner):
    with open_raster(write_raster(tmp_path / "a.tif", PIXELS, crs=crs, transform=transform)) as raster:
        grid = raster.georeference
        assert raster.resolution == pytest.approx(metres, rel=0.002)
    assert grid.to_lonlat([0, 0]) == pytest.approx(corner, abs=5e-5)
    assert grid.to_map(POINTS) == pytest.approx(np.column_stack(transform @ POINTS.T), abs=1e-8)
    assert grid.from_crs(grid.to_lonlat(POINTS), "EPSG:4326") == pytest.approx(POINTS, abs=0.01)
    assert grid.to_lonlat(np.empty((0, 4, 2))).shape == (0, 4, 2)


def test_control_points(tmp_path):
    def bent(x, y):
        return 500_000 + x + y * y / 500, 5_000_000 - y

    points = [GroundControlPoint(y, x, *bent(x, y)) for x in range(0, 101, 25) for y in range(0, 101, 25)]
    with open_raster(write_raster(tmp_path / "a.tif", PIXELS, transform=None, gcps=points)) as raster:
        assert raster.resolution == pytest.approx(1, abs=0.001)
        assert raster.georeference.to_map(POINTS) == pytest.approx(np.column_stack(bent(*POINTS.T)), abs=1e-3)
        assert raster.georeference.to_pixels(np.column_stack(bent(*POINTS.T))) == pytest.approx(POINTS, abs=1e-3)


def test_sensor_model(tmp_path):
    one, east, north = np.eye(20)[:3].tolist()
    model = RPC(0, 1, 45, 0.001, one, [-v for v in north], 49.5, 50, 15, 0.001, one, east, 49.5, 50)
    with open_raster(write_raster(tmp_path / "a.tif", PIXELS, crs=None, transform=None, rpcs=model)) as raster:
        assert raster.georeference.to_lonlat([100, 0]) == pytest.approx((15.001, 45.001), abs=2e-6)


def test_world_files_and_plain_images(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    write_raster(tmp_path / "b.tif", PIXELS, crs=None, transform=None)
    assert open_raster(tmp_path / "a.png").georeference is open_raster(tmp_path / "b.tif").georeference is None
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n500001\n4999999\n")  # of the first pixel's centre
    with open_raster(tmp_path / "a.png") as raster:
        assert raster.georeference.to_map([0, 0]).tolist() == [500_000, 5_000_000]
        assert raster.georeference.crs is raster.resolution is None
    (tmp_path / "a.prj").write_text(CRS.from_string(UTM).to_wkt())
    assert open_raster(tmp_path / "a.png").resolution == 2
