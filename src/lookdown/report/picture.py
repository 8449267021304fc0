"""Boxes drawn on pixels, and the picture of a whole scene."""

import colorsys
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageDraw, ImageFont

from lookdown.files import atomic
from lookdown.geometry import Boxes
from lookdown.imagery import Raster

LONGEST_SIDE = 4096
LEGEND_CLASSES = 40
_SUBPIXEL_BITS = 4


def class_colour(label: int) -> tuple[int, int, int]:
    """A bright RGB colour; those of neighbouring labels lie far apart."""
    hue = (0.14 + label * 0.381966) % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, (0.95, 0.65, 0.8)[label % 3], 1))
    return red, green, blue


def as_rgb(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """An (H, W, 3) copy of (H, W) or (H, W, C) pixels: the first three bands, or the first one as gray."""
    planes = np.atleast_3d(pixels)
    return np.ascontiguousarray(planes.take([0, 1, 2] if planes.shape[2] >= 3 else [0, 0, 0], axis=2))


def draw_boxes(pixels: NDArray[np.uint8], boxes: Boxes, classes: Sequence[str]) -> NDArray[np.uint8]:
    """An RGB copy of (H, W) or (H, W, C) pixels with each box outlined in its class's colour."""
    canvas = as_rgb(pixels)
    # OpenCV puts whole coordinates at the centres of pixels.
    outlines = np.rint((boxes.outlines - 0.5).clip(-1e6, 1e6) * 2**_SUBPIXEL_BITS).astype(np.int32)
    thick = boxes.xywha[:, 2:4].min(axis=1) >= 16
    for label in range(len(classes)):
        for thickness, chosen in (1, ~thick), (2, thick):
            shapes = list(outlines[chosen & (boxes.labels == label)])
            cv2.polylines(canvas, shapes, True, class_colour(label), thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
    return canvas


def draw_window(
    raster: Raster, window: Sequence[int], boxes: Boxes, classes: Sequence[str], longest: int
) -> NDArray[np.uint8]:
    """The part (x0, y0, x1, y1) of a scene, shrunk to `longest` pixels at most, with its boxes."""
    scale = min(1, longest / max(window[2] - window[0], window[3] - window[1]))
    x0, y0, x1, y1 = (int(edge * scale + 0.5) for edge in window)
    pixels = raster.read(x0, y0, max(x1 - x0, 1), max(y1 - y0, 1), scale).pixels
    return draw_boxes(pixels, boxes.transformed([[scale, 0, -x0], [0, scale, -y0]]), classes)


def draw_scene(raster: Raster, boxes: Boxes, classes: Sequence[str], longest: int = LONGEST_SIDE) -> NDArray[np.uint8]:
    """A scene of any size, shrunk to `longest` pixels at most, with its boxes and, below, the counts by class."""
    drawn = draw_window(raster, (0, 0, raster.width, raster.height), boxes, classes, longest)
    return with_legend(drawn, classes, np.bincount(boxes.labels, minlength=len(classes)).tolist())


def with_legend(pixels: NDArray[np.uint8], classes: Sequence[str], counts: Sequence[int]) -> NDArray[np.uint8]:
    """RGB pixels over a legend of the classes, widened with black if that needs more room."""
    legend = _legend(classes, counts, pixels.shape[1])
    return np.vstack([np.pad(pixels, ((0, 0), (0, legend.shape[1] - pixels.shape[1]), (0, 0))), legend])


def _legend(classes: Sequence[str], counts: Sequence[int], width: int) -> NDArray[np.uint8]:
    """A strip at least `width` wide that gives the colour and count of the classes present, commonest first."""
    size = max(13, width // 80)
    # Pillow's own font lacks accents; importing matplotlib, which brings this one, would take half a second.
    fonts = Path(str(importlib.metadata.distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")))
    font = ImageFont.truetype(fonts / "DejaVuSans.ttf", size)
    present = sorted((label for label, count in enumerate(counts) if count), key=lambda label: -counts[label])
    entries = [
        (class_colour(label), f"{' '.join(classes[label].split())[:40]}  {counts[label]:,}")
        for label in present[:LEGEND_CLASSES]
    ]
    if not present or len(present) > LEGEND_CLASSES:
        entries.append(((128, 128, 128), f"{len(present) - LEGEND_CLASSES} more classes" if present else "no objects"))
    column = 3 * size + max(round(font.getlength(text)) for _, text in entries)
    columns, line = max(1, width // column), size * 3 // 2
    strip = Image.new("RGB", (max(width, column), -(-len(entries) // columns) * line + size // 2), (24, 24, 24))
    pen = ImageDraw.Draw(strip)
    for index, (colour, text) in enumerate(entries):
        x, y = index % columns * column + size // 2, index // columns * line + size // 2
        pen.rectangle((x, y, x + size, y + size), fill=colour)
        pen.text((x + size * 1.5, y + size / 2), text, fill="white", font=font, anchor="lm")
    return np.asarray(strip)


def save_picture(pixels: NDArray[np.uint8], out: str | Path) -> None:
    """Write RGB pixels atomically, in the format that the suffix names."""
    with atomic(Path(out)) as scratch:
        mark = Image.Exif()
        mark[ExifTags.Base.Software] = "lookdown"
        Image.fromarray(pixels).save(scratch, quality=92, subsampling=0, compress_level=2, exif=mark)


def is_our_picture(path: Path) -> bool:
    """Whether `save_picture` wrote this file, so that replacing it loses nobody's photo."""
    try:
        with Image.open(path) as picture:
            return picture.getexif().get(ExifTags.Base.Software) == "lookdown"
    except (OSError, Image.DecompressionBombError):
        return False
