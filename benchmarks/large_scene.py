"""`detect` on large GeoTIFFs: peak memory, and whether the boxes land on the objects in map coordinates.

    python benchmarks/large_scene.py MODEL DATA [--sides 5000 20000]

Each scene is a mosaic of DATA's labelled images. The GeoJSON is taken from longitude and latitude back to pixels by
rasterio alone, and scored against the labels. Joins between the images look like objects, which costs some AP.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import rasterio.warp
from mosaic import CRS, LOOKDOWN, arguments, grid, run, write_mosaic

from lookdown import detect
from lookdown.evaluation import score
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import Boxes, overlaps


def read_back(path, classes, metres):
    features = json.loads(path.read_text())["features"]
    lonlat = np.array([one["geometry"]["coordinates"][0][:4] for one in features]).reshape(-1, 2)
    pixels = np.array(~grid(metres) * np.array(rasterio.warp.transform("EPSG:4326", CRS, *lonlat.T))).T
    labels = [classes.index(one["properties"]["class"]) for one in features]
    return Boxes.from_quads(pixels.reshape(-1, 4, 2), labels, [one["properties"]["score"] for one in features])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[5000, 20_000])
    args = parser.parse_args()
    model, data = args.model, args.data
    metres = model.spec.resolution or 0.5
    detect(model, data.images[0].path)  # fills the cache
    for side in args.sides:
        with tempfile.TemporaryDirectory() as scratch:
            scene, out = Path(scratch, "scene.tif"), Path(scratch, "found.geojson")
            truth = write_mosaic(data, scene, side, metres)
            cost = run(*LOOKDOWN, "detect", model.path, scene, "--out", out)
            found = read_back(out, model.classes, metres)
        labelled = Dataset(data.classes, (LabelledImage("scene", None, truth),), "mosaic")
        ours, theirs, overlap = overlaps(found.xywha, truth.xywha)
        x, y = np.median((found.xywha[ours, :2] - truth.xywha[theirs, :2])[overlap > 0.5], axis=0)
        print(
            f"{side} x {side}: {cost}, {len(found):,} boxes for {len(truth):,} objects, mAP50 at the default threshold "
            f"{score(labelled, {'scene': found}, model.classes).map50:.1f}, median offset ({x:+.2f}, {y:+.2f}) px",
            flush=True,
        )


if __name__ == "__main__":
    main()
