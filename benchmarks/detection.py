"""Detection beside SAHI and ultralytics, both with yolo26n-obb: on OpenVINO, or in PyTorch if there is a CUDA GPU.

    python -m venv peers && peers/bin/pip install ultralytics sahi openvino
    python benchmarks/detection.py MODEL DATA --peers peers/bin/python

All images are cut from a mosaic of DATA, and both sides see them at full size. lookdown finds and writes real
objects; the peers' weights are random, so they find nothing, which is their fastest case. Exports are not timed.
The peers run with all cores (OMP_NUM_THREADS), offline, and save no pictures.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from contest import ask, best_time
from mosaic import CRS, LOOKDOWN, arguments, grid, run, write_mosaic
from PIL import Image

from lookdown import detect
from lookdown.imagery import open_raster
from lookdown.inference.runtime import count_threads, open_runtime

ROWS = ("scene", "tenfold", "photo", "array", "folder")
SMALL = 512


def write_inputs(data, side, count):
    write_mosaic(data, "scene.tif", side)
    Path("folder").mkdir()
    with open_raster("scene.tif") as raster:
        Image.fromarray(raster.read(0, 0, 1024, 1024).pixels).save("photo.jpg", quality=90)
        for index, (x, y) in enumerate(np.random.default_rng(0).integers(0, side - SMALL, (count, 2)).tolist()):
            Image.fromarray(raster.read(x, y, SMALL, SMALL).pixels).save(f"folder/{index}.jpg", quality=90)
    # The scene ten times over, in two rows. Every copy is decoded anew.
    square = f'xSize="{side}" ySize="{side}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">scene.tif</SourceFilename><SourceBand>{band}</SourceBand>'
            f'<SrcRect xOff="0" yOff="0" {square}/><DstRect xOff="{k % 5 * side}" yOff="{k // 5 * side}" {square}/>'
            "</SimpleSource>"
            for k in range(10)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    place = f"<SRS>{CRS}</SRS><GeoTransform>{','.join(map(str, grid(0.5).to_gdal()))}</GeoTransform>"
    size = f'rasterXSize="{5 * side}" rasterYSize="{2 * side}"'
    Path("tenfold.vrt").write_text(f"<VRTDataset {size}>{place}{bands}</VRTDataset>")


def compare(model, peer, args):
    def ours(source):
        return run(*LOOKDOWN, "detect", model.path, source, "--scale", 1, "--out", "found.geojson")

    def yolo(source, side):
        suffix = ".pt" if "PEER_ON_GPU" in os.environ else "_openvino_model"
        options = f"model=obb{side}{suffix}", f"source={source}", "save=False", "save_txt=True", "verbose=False"
        return run(*peer, "command", "obb", "predict", f"imgsz={side}", *options)

    def show(title, mine, theirs):
        against = f"   peer {theirs}   {theirs.seconds / mine.seconds:.1f}x" if theirs else ""
        print(f"{title:32}lookdown {mine}{against}", flush=True)

    print(f"{'One photo, first call':32}lookdown {ours('photo.jpg')}   ({open_runtime(model).name})")
    if "photo" in args.rows:
        mine = min(ours("photo.jpg") for _ in range(2))
        show("One photo, later calls", mine, peer and min(yolo("photo.jpg", 1024) for _ in range(2)))
    if "array" in args.rows:
        pixels = np.array(Image.open("photo.jpg"))
        seconds, _ = best_time(lambda: detect(model, pixels, scale=1))
        theirs = peer and ask(*peer, "array", "photo.jpg")["seconds"]
        against = f"           peer {1000 * theirs:6.1f} ms           {theirs / seconds:.1f}x" if theirs else ""
        print(f"{'One 1024² array, warm':32}lookdown {1000 * seconds:6.1f} ms{against}", flush=True)
    if "scene" in args.rows:
        show(f"{args.side}² deflated GeoTIFF", ours("scene.tif"), peer and run(*peer, "scene", "scene.tif"))
    if args.extension:
        models = args.extension * 4  # in turns; the first round compiles them
        costs = [run(*LOOKDOWN, "detect", path, "scene.tif", "--out", "found.geojson") for path in models]
        before, after = min(costs[2::2]), min(costs[3::2])
        print(f"{'The scene, at their own scale':32}base     {before}   extended {after}", flush=True)
    if "tenfold" in args.rows:
        show("Ten times that area", ours("tenfold.vrt"), None)
    if "folder" in args.rows:
        show(f"{args.images:,} images of {SMALL}²", ours("folder"), peer and yolo("folder", SMALL))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has ultralytics, sahi and openvino")
    parser.add_argument("--side", type=int, default=8192, help="of the large scene")
    parser.add_argument("--images", type=int, default=1000, help="in the folder")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    paths = {"nargs": 2, "type": lambda path: Path(path).absolute()}
    parser.add_argument("--extension", metavar=("BASE", "EXTENDED"), help="also time what a branch adds", **paths)
    args = parser.parse_args()
    model, data = args.model, args.data
    peer = args.peers and [Path(args.peers).absolute(), Path(__file__).absolute().with_name("detection_peers.py")]
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ |= {"OMP_NUM_THREADS": str(count_threads()), "LOOKDOWN_CACHE": scratch}
        write_inputs(data, args.side, args.images * ("folder" in args.rows))
        if peer:
            os.environ |= {"PEER_ON_GPU": "1"} if shutil.which("nvidia-smi") else {}
            run(*peer, "prepare", 1024, *[SMALL] * ("folder" in args.rows))
        compare(model, peer, args)


if __name__ == "__main__":
    main()
