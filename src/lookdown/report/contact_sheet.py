"""One picture of labels drawn on their images, to see at a glance that they line up."""

from collections.abc import Mapping, Sequence
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from lookdown.errors import LookdownError
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.imagery import open_raster
from lookdown.report.picture import draw_boxes, with_legend

TILE, COLUMNS, MOST_TILES, GAP = 320, 5, 20, 4
OBJECT_SIDE = 70
"""How long the object in the middle of a tile appears, where the zoom allows."""


def contact_sheet(splits: Mapping[str, Dataset]) -> NDArray[np.uint8]:
    """Close-ups of the classes in turn, each from another image, over a legend with the counts of all objects."""
    classes = next(iter(splits.values())).classes
    counts = np.zeros(len(classes), int)
    examples: list[list[tuple[LabelledImage, int]]] = [[] for _ in classes]
    for data in splits.values():
        for image in data.images:
            boxes = image.boxes
            np.add.at(counts, boxes.labels, 1)
            for label, row in zip(*np.unique(boxes.labels, return_index=True), strict=True):
                examples[label] += [(image, row)] if image.path else []
    spread = (found[:: max(1, len(found) * len(classes) // MOST_TILES)] for found in examples)
    turns = (example for turn in zip_longest(*spread) for example in turn if example)
    tiles = list(islice(filter(None, (_tile(image, row, classes) for image, row in turns)), MOST_TILES))
    if not tiles:
        raise LookdownError("No image with labels can be read, so there is nothing to draw. Check --images.")
    columns, step = min(COLUMNS, len(tiles)), TILE + GAP
    sheet = Image.new("RGB", (columns * step, -(-len(tiles) // columns) * step))
    for number, tile in enumerate(tiles):
        sheet.paste(tile, (number % columns * step, number // columns * step))
    return with_legend(np.asarray(sheet), classes, counts.tolist())


def _tile(image: LabelledImage, row: int, classes: Sequence[str]) -> Image.Image | None:
    boxes = image.boxes
    cx, cy, w, h, _ = boxes.xywha[row]
    try:
        with open_raster(image.path or "") as raster:
            scale = min(2, max(OBJECT_SIDE / max(w, h, 1), TILE / max(raster.width, raster.height)))
            room = np.maximum(np.array(raster.scaled_size(scale)) - TILE, 0)
            x, y = np.clip(np.array([cx, cy]) * scale - TILE / 2, 0, room).astype(int).tolist()
            pixels = raster.read(x, y, TILE, TILE, scale).pixels
    except LookdownError:
        return None  # the summary names it
    tile = Image.fromarray(draw_boxes(pixels, boxes.transformed([[scale, 0, -x], [0, scale, -y]]), classes))
    ImageDraw.Draw(tile).text((4, 2), image.name[:45], "white", font_size=12, stroke_width=2, stroke_fill="black")
    return tile
