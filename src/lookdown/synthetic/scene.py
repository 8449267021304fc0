"""Drawing a scene, and writing it as a small data set."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from numpy.typing import NDArray

from lookdown.files import atomic
from lookdown.geometry import Boxes
from lookdown.synthetic.canvas import Canvas, Pen
from lookdown.synthetic.layout import draw_plan
from lookdown.synthetic.objects import CLASSES

RESOLUTION = 0.5
"""Metres per pixel."""
CRS, NORTH_WEST = "EPSG:32631", (480_000, 6_100_000)
"""In the open North Sea, so that nobody takes the scene for a real place."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture and every object in it."""

    pixels: NDArray[np.uint8]
    """(size, size, 3) RGB."""
    boxes: Boxes
    """Labels index `classes`. Every box lies wholly inside the picture."""
    classes: tuple[str, ...]


def draw_scene(seed: int, size: int = 1536) -> Scene:
    """A coast with a port, a town and an airfield, the same for the same seed.

    Objects are 24 to 90 pixels long whatever the `size`, so a scene much under 1,000 pixels may lack a class.
    """
    canvas = Canvas(size, np.random.default_rng(seed))
    middle = Pen(canvas, complex(size, size) / 2, cmath.rect(1, canvas.rng.uniform(-cmath.pi, cmath.pi)))
    draw_plan(middle.at(0.23j * size))
    boxes = Boxes([box for _, box in canvas.labels], [CLASSES.index(name) for name, _ in canvas.labels])
    return Scene(canvas.develop(), boxes, CLASSES)


def write_scene(scene: Scene, folder: str | Path, name: str, classes: Sequence[str] = CLASSES) -> Path:
    """Write `images/<name>.tif` and, with the objects of `classes` only, `labelTxt/<name>.txt`. Returns the first."""
    image, (height, width, _) = Path(folder, "images", f"{name}.tif"), scene.pixels.shape
    grid = rasterio.Affine(RESOLUTION, 0, NORTH_WEST[0], 0, -RESOLUTION, NORTH_WEST[1])
    with (
        atomic(image) as scratch,
        rasterio.open(scratch, "w", "GTiff", width, height, 3, CRS, grid, "uint8", tiled=True) as file,
    ):
        file.write(scene.pixels.transpose(2, 0, 1))
        file.update_tags(TIFFTAG_IMAGEDESCRIPTION="A synthetic scene drawn by lookdown. It shows no real place.")
    lines = ["imagesource:synthetic", f"gsd:{RESOLUTION}"]
    for quad, label in zip(scene.boxes.corners, scene.boxes.labels, strict=True):
        if scene.classes[label] in classes:
            lines.append(f"{' '.join(f'{value:.2f}' for value in quad.flat)} {scene.classes[label]} 0")
    with atomic(Path(folder, "labelTxt", f"{name}.txt")) as scratch:
        scratch.write_text("\n".join(lines) + "\n", "utf-8")
    return image
