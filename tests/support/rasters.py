"""Small rasters and vector layers, written with rasterio and pyogrio alone, and a server for them."""

import threading
import warnings
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pyogrio.raw
import rasterio
import rasterio.warp
import shapely
from rasterio.transform import Affine

UTM = "EPSG:32633"
GRID = Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)


def texture(height=200, width=300, bands=3, seed=0):
    """Smooth uint8 (H, W, C) pixels from 10 to 240."""
    coarse = np.random.default_rng(seed).uniform(10, 240, (bands, height // 8 + 2, width // 8 + 2))
    return np.stack([cv2.resize(band, (width, height)) for band in coarse], axis=2).astype(np.uint8)


def write_raster(path, pixels, *, crs=UTM, transform=GRID, driver="GTiff", then=None, **options):
    """`then` gets the open dataset before the pixels are written."""
    planes = np.atleast_3d(pixels).transpose(2, 0, 1)
    count, height, width = planes.shape
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with rasterio.open(path, "w", driver, width, height, count, crs, transform, planes.dtype, **options) as data:
            if then:
                then(data)
            data.write(planes)
    return path


def on_map(shapes, crs=UTM, grid=GRID):
    """Shapes in the pixels of a UTM grid, in a CRS."""
    return shapely.transform(shapes, lambda p: np.column_stack(rasterio.warp.transform(UTM, crs, *(grid @ p.T))))


def write_layer(path, shapes, crs=UTM, layer=None, **columns):
    values = [np.array(column, object if isinstance(column[0], str) else None) for column in columns.values()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        kind = "Polygon" if path.suffix == ".shp" else "Unknown"
        driver = "LIBKML" if path.suffix == ".kml" else None
        pyogrio.raw.write(
            path, shapely.to_wkb(shapes), values, list(columns), crs=crs, layer=layer, geometry_type=kind, driver=driver
        )
    return path


@contextmanager
def serving(folder, fail_from=None):
    """Yield a loopback URL for a folder, and the (path, bytes) sent. Ranges that reach `fail_from` are refused."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            file = folder / self.path.split("?")[0].lstrip("/")
            data = file.read_bytes() if file.is_file() else b""
            first, _, last = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
            part = data[int(first) : int(last or len(data)) + 1]
            sent.append((self.path, len(part) * (self.command == "GET")))
            if not data or (fail_from and last and int(last) >= fail_from):
                return self.send_error(403 if data else 404)
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Range", f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            return self.wfile.write(part * (self.command == "GET"))

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", sent
        finally:
            server.shutdown()
