"""How long labels take to load, and whether time and memory grow no faster than the input.

    python benchmarks/labels.py [--dota DOTA/val/labelTxt] [--files 25000] [--objects 10000]

Each figure is the best of three loads in a warm process. Memory is the peak of Python's and NumPy's allocations.
"""

import argparse
import os
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from PIL import Image

from lookdown.formats.labels.page import Page, Style
from lookdown.formats.read import read_dataset
from lookdown.formats.write import LABEL_FORMATS, write_labels
from lookdown.geometry import Boxes

SIDE = 800
OBJECTS_PER_FILE = 8  # as in DIOR
STYLE = Style([f"class-{index}" for index in range(20)])


def random_boxes(count: int, seed: int) -> Boxes:
    random = np.random.default_rng(seed)
    xywha = random.uniform((0, 0, 10, 5, 0), (SIDE, SIDE, 80, 30, 3), (count, 5))
    return Boxes(xywha, random.integers(len(STYLE.classes), size=count))


def timed(path: Path, need_images: bool = True) -> str:
    runs = []
    for _ in range(3):
        start, cpu = time.perf_counter(), time.process_time()
        data = read_dataset(path, need_images=need_images)
        runs.append((time.perf_counter() - start, time.process_time() - cpu))
    objects = sum(len(image.boxes) for image in data.images)
    return f"{len(data.images):6,} images {objects:8,} objects {min(runs)[0]:6.2f} s ({min(runs)[1]:.2f} s of CPU)"


def peak_megabytes(path: Path) -> float:
    tracemalloc.start()
    read_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def many_files(folder: Path, image: Path, count: int) -> None:
    pages = (Page(f"{n:05}", None, (SIDE, SIDE), random_boxes(OBJECTS_PER_FILE, n)) for n in range(count))
    write_labels({"": pages}, STYLE, folder, "voc")
    print(f"XML, labels alone  {timed(folder, need_images=False)}")
    for number in range(count):
        os.link(image, folder / "JPEGImages" / f"{number:05}.jpg")
    print(f"XML, with images   {timed(folder)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--dota", type=Path, help="a folder of DOTA label files")
    parser.add_argument("--files", type=int, default=25_000, help="XML files to generate; 0 skips them")
    parser.add_argument("--objects", type=int, default=10_000, help="in one image, and then ten times as many")
    options = parser.parse_args()
    if options.dota:
        print(f"DOTA               {timed(options.dota, need_images=False)}")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        Image.new("RGB", (SIDE, SIDE)).save(image := root / "a.jpg")
        if options.files:
            many_files(root / "many", image, options.files)
        for format in LABEL_FORMATS if options.objects else ():
            for count in options.objects, 10 * options.objects:
                folder = root / f"{format}-{count}"
                write_labels({"": [Page("a", str(image), (SIDE, SIDE), random_boxes(count, 0))]}, STYLE, folder, format)
                print(f"{format:18} {timed(folder)} {peak_megabytes(folder):6.0f} MB")


if __name__ == "__main__":
    main()
