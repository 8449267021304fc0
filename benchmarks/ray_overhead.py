"""What Ray costs on one machine: the time to start, and the time a tile beyond what threads take.

python benchmarks/ray_overhead.py MODEL DATA
"""

import tempfile
import time
from pathlib import Path

from mosaic import arguments, write_mosaic

from lookdown import detect
from lookdown.inference.runtime import count_threads
from lookdown.inference.survey.cluster import connect
from lookdown.inference.windows import Grid


def main():
    parser = arguments(__doc__)
    parser.add_argument("--side", type=int, default=9216, help="of the mosaic")
    args = parser.parse_args()
    model, data = args.model, args.data
    photos = [image.path for image in data.images[: 2 * count_threads()]]

    def timed(images, **options):
        start = time.perf_counter()
        return detect(model, images, scale=1, **options).boxes.xywha.tolist(), time.perf_counter() - start

    with tempfile.TemporaryDirectory() as scratch:
        scene = Path(scratch, "scene.tif")
        write_mosaic(data, scene, args.side)
        timed(photos)
        expected, local = timed(scene)
        start = time.perf_counter()
        with connect("local"):
            timed(photos, ray="local")
            started = time.perf_counter() - start
            found, spread = timed(scene, ray="local")
    tiles, cores = len(list(Grid.over(args.side, args.side, model.spec).tiles())), count_threads()
    print(f"Starting Ray and {cores} workers: {started:.1f} s. Equal results: {found == expected}.")
    for name, seconds in ("Threads", local), ("Ray", spread):
        rate = args.side**2 / 1e6 / seconds / cores
        print(f"{name:8}{seconds:6.2f} s for {tiles} tiles, {rate:.1f} megapixels a second and core")
    print(f"Overhead: {spread / local - 1:+.0%}, or {1000 * cores * (spread - local) / tiles:+.0f} core-ms a tile")


if __name__ == "__main__":
    main()
