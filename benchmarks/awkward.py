"""Every command but training, on inputs that nothing was tuned to, as a whole process and as a call.

    python benchmarks/awkward.py MODEL DATA

The rasters all show one mosaic of DATA, so the first row is what the next ones should be near. The models with 100
classes and with six branches are made of copies of MODEL's first branch. Compiling the models is not timed.
"""

import os
import tempfile
import time
from contextlib import chdir, redirect_stderr
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from mosaic import LOOKDOWN, arguments, run, write_mosaic
from PIL import Image

import lookdown
from lookdown.formats.labels.page import Page, Style
from lookdown.formats.write import write_labels
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster
from lookdown.inference.runtime import open_runtime
from lookdown.model.file import RANGE, Model, save_model
from lookdown.model.network import Network

CROWD = 71
"""Objects in each row and column of the crowded image."""
FOUND = {"out": "found.geojson"}
ROWS = {  # the command, its arguments and its options
    "tiled": ("detect", ["one.safetensors", "tiled.tif"], FOUND),
    "striped": ("detect", ["one.safetensors", "striped.tif"], FOUND),
    "JPEG in TIFF": ("detect", ["one.safetensors", "jpeg.tif"], FOUND),
    "16 bits, 4 bands": ("detect", ["one.safetensors", "deep.tif"], FOUND),
    "large .jpg": ("detect", ["one.safetensors", "large.jpg"], FOUND),
    "100 classes": ("detect", ["hundred.safetensors", "tiled.tif"], FOUND),
    "six branches": ("detect", ["six.safetensors", "tiled.tif"], FOUND),
    "crowded image": ("detect", ["one.safetensors", "crowd/images/crowd.png"], FOUND),
    "crowded picture": ("detect", ["one.safetensors", "crowd/images/crowd.png"], {"out": "found.jpg"}),
    "evaluate crowd": ("evaluate", ["one.safetensors", "crowd"], {}),
    "inspect raster": ("inspect", ["deep.tif"], {}),
    "inspect model": ("inspect", ["six.safetensors"], {}),
    "inspect crowd": ("inspect", ["crowd"], {}),
    "convert crowd": ("convert", ["crowd"], {"out": "crowd.json", "format": "coco"}),
    "explain": ("explain", ["one.safetensors", "tiled.tif"], {"out": "why.png"}),
    "export": ("export", ["one.safetensors"], {"out": "one.onnx"}),
}


def write_rasters(data, side):
    write_mosaic(data, "tiled.tif", side)
    with rasterio.open("tiled.tif") as file:
        planes, profile = file.read(), {**file.meta, "compress": "deflate", "zlevel": 1}
    for name, values, options in (
        ("striped", planes, {"compress": "lzw"}),
        ("jpeg", planes, {"compress": "jpeg", "photometric": "ycbcr", "tiled": True}),
        ("deep", planes[[0, 1, 2, 0]] * np.uint16(16), {"dtype": "uint16", "count": 4, "nodata": 0, "tiled": True}),
    ):
        with rasterio.open(f"{name}.tif", "w", **profile | options) as file:
            file.write(values)
    Image.fromarray(planes.transpose(1, 2, 0)).save("large.jpg", quality=90)


def write_crowd(model):
    """Copies of one small object that the model is sure of, side by side, with their labels."""
    found = lookdown.detect(model, "tiled.tif").boxes
    found = found[found.scores >= np.median(found.scores)].upright()
    one = found[found.xywha[:, 2:4].max(axis=1).argmin()]
    cx, cy, w, h, _ = one.xywha[0]
    side = round(max(w, h)) + 4
    with open_raster("tiled.tif") as raster:
        pixels = raster.read(round(cx - side / 2), round(cy - side / 2), side, side).pixels
    Image.fromarray(np.tile(pixels, (CROWD, CROWD, 1))).save("crowd.png", compress_level=1)
    boxes = Boxes([((x + 0.5) * side, (y + 0.5) * side, w, h, 0) for x, y in np.ndindex(CROWD, CROWD)])
    page = Page("crowd", "crowd.png", (CROWD * side,) * 2, boxes)
    write_labels({"": [page]}, Style([model.classes[one.labels[0]]]), Path("crowd"), "dota")


def copied(model, branches, classes):
    """Each branch has a pyramid of its own. The first copy of each class is the one that scores."""
    spec, first = model.spec, model.spec.branches[0]
    names = [tuple(f"class {branch}.{index}" for index in range(classes)) for branch in range(branches)]
    parts = tuple(replace(first, classes=own, pyramid=index) for index, own in enumerate(names))
    spec = replace(spec, branches=parts, pyramids=spec.pyramids[:1] * branches)
    weights = {
        name.replace("pyramids.0.", f"pyramids.{index}.").replace("heads.0.", f"heads.{index}."): value
        for name, value in model.weights.items()
        for index in range(branches)
    }
    wanted = Network(spec).state_dict()
    weights = {name: value for name, value in weights.items() if name in wanted or name.startswith(RANGE)}
    for name, tensor in wanted.items():
        if (own := weights[name]).shape != tensor.shape:
            weights[name] = np.resize(own, tensor.shape)
            weights[name][len(own) :] -= 5 * (own.ndim == 1)
    return Model(spec, weights)


def measure(command, given, options):
    """The cost of a call in this process, whose imports are done, and of a whole process."""
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    options = options | ({"overwrite": True} if "out" in options else {})
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere):
        if command in ("detect", "evaluate"):
            open_runtime(lookdown.load_model(given[0]))
        start, cpu = time.perf_counter(), time.process_time()
        result = getattr(lookdown, command)(*given, **options)
    call = f"{time.perf_counter() - start:5.2f} s ({time.process_time() - cpu:5.2f} of CPU)"
    cost = run(*LOOKDOWN, command, *given, *flags, *["--overwrite"] * ("out" in options))
    objects = f"  {len(result):,} objects" if command == "detect" else ""
    return f"process {cost} ({cost.core_seconds:5.2f} s of CPU)   call {call}{objects}"


def main():
    parser = arguments(__doc__)
    parser.add_argument("--side", type=int, default=3072, help="of the rasters")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    args = parser.parse_args()
    model = Model(replace(args.model.spec, resolution=None), args.model.weights)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ.setdefault("LOOKDOWN_CACHE", scratch)
        save_model(model, "one.safetensors")
        save_model(copied(model, 1, 100), "hundred.safetensors")
        save_model(copied(model, 6, len(model.spec.branches[0].classes)), "six.safetensors")
        write_rasters(args.data, args.side)
        write_crowd(model)
        for title in args.rows:
            print(f"{title:18}{measure(*ROWS[title])}", flush=True)


if __name__ == "__main__":
    main()
