"""A part of the images that a run scores, for when there is no time for all of them."""

import math
from collections.abc import Mapping
from dataclasses import replace

import shapely

from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.ground import blocks, ground_of, on_ground

CELL = 1024
"""Large images are sampled in cells of about this many model pixels a side."""


def model_pixels(data: Dataset, scales: Mapping[str, float]) -> float:
    """The labelled area. `scales` go by image name."""
    return float(sum(ground_of(image).area * scales[image.name] ** 2 for image in data.images))


def sample(data: Dataset, scales: Mapping[str, float], share: float) -> Dataset:
    """About this share of the ground, evenly spaced, and as much of what has objects as of what has none."""
    if share >= 1:
        return data
    cells, grounds = [], [ground_of(image) for image in data.images]
    for index, (image, ground) in enumerate(zip(data.images, grounds, strict=True)):
        centres = image.boxes.xywha[:, :2].T
        for cell in shapely.intersection(blocks(ground, CELL / scales[image.name]), ground):
            cells.append((not shapely.intersects_xy(cell, *centres).any(), index, cell))
    chosen: dict[int, list[shapely.Geometry]] = {}
    for _, index, cell in sorted(cells, key=lambda entry: entry[:2])[:: math.ceil(1 / share)]:
        chosen.setdefault(index, []).append(cell)
    images = (_within(data.images[i], grounds[i], shapely.union_all(chosen[i])) for i in sorted(chosen))
    return replace(data, images=tuple(images))


def _within(image: LabelledImage, ground: shapely.Geometry, area: shapely.Geometry) -> LabelledImage:
    return image if area.equals(ground) else replace(image, area=area, boxes=on_ground(image.boxes, area))
