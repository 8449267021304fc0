"""What the detection benchmarks share: a large GeoTIFF of labelled images, and measuring a whole process."""

import argparse
import itertools
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio

from lookdown import load_model
from lookdown.formats.read import read_dataset
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster

CRS = "EPSG:32633"
LOOKDOWN = [sys.executable, "-m", "lookdown"]
# A child inherits its parent's peak memory, so the command runs under a small parent of its own.
_WATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([time.perf_counter() - start, peak / 1e6, used.ru_utime + used.ru_stime]))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    core_seconds: float

    def __str__(self):
        return f"{self.seconds:6.2f} s {self.megabytes:5.0f} MB"


def run(*command, **options):
    """The wall time, peak memory and processor time of a command."""
    done = subprocess.run([sys.executable, "-c", _WATCH, *map(str, command)], capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stderr[-3000:])
    return Cost(*json.loads(done.stdout))


def arguments(description):
    """A parser with the model and the data, for a benchmark to add its options to."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=lambda path: load_model(Path(path).absolute()))
    parser.add_argument("data", type=lambda path: read_dataset(Path(path).absolute()), help="labelled images")
    return parser


def grid(metres):
    return rasterio.Affine(metres, 0, 500_000, 0, -metres, 5_000_000)


def write_mosaic(data, path, side, metres=0.5):
    """Fill a deflated GeoTIFF with a data set's images, row by row. Returns their labels; cut objects are difficult."""
    images, parts = itertools.cycle(data.images), []
    profile = {"tiled": True, "compress": "deflate", "zlevel": 1, "num_threads": "all_cpus", "bigtiff": "if_safer"}
    with rasterio.open(path, "w", "GTiff", side, side, 3, CRS, grid(metres), "uint8", **profile) as file:
        for top in range(0, side, 768):
            row, left = np.full((min(768, side - top), side, 3), 110, np.uint8), 0
            while left < side:
                image = next(images)
                with open_raster(image.path) as raster:
                    width, height = min(raster.width, side - left), min(raster.height, len(row))
                    row[:height, left : left + width] = raster.read(0, 0, width, height).pixels[..., :3]
                boxes = image.boxes[(image.boxes.bounds[:, :2] < (width, height)).all(axis=1)]
                cut = (boxes.bounds[:, 2:] > (width, height)).any(axis=1)
                parts.append(
                    Boxes(np.add(boxes.xywha, [left, top, 0, 0, 0]), boxes.labels, None, boxes.difficult | cut)
                )
                left += width
            file.write(row.transpose(2, 0, 1), window=((top, top + len(row)), (0, side)))
    return Boxes.concatenate(parts)
