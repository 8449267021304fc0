"""One turned, mirrored and resized window of a labelled image, with its objects and its ignore mask."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from lookdown.geometry import Boxes, paired_iou, transform_points
from lookdown.model.targets import IGNORE_STRIDE
from lookdown.training.sources import Source

WHOLE = 0.75
"""An object counts when this share of it is in the window. A smaller piece is neither object nor background."""


@dataclass(frozen=True)
class Window:
    pixels: NDArray[np.uint8]
    ignore: NDArray[np.bool_]
    boxes: Boxes
    peaks: NDArray[np.float64]


def cut_window(
    source: Source, matrix: NDArray[np.float64], width: int, height: int, is_round: NDArray[np.bool_]
) -> Window:
    """Cut the window that the 2×3 `matrix` maps the source into. `is_round` marks classes whose boxes never turn."""
    inverse = np.asarray(cv2.invertAffineTransform(matrix), np.float64)
    outline = transform_points(np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float64), inverse)
    patch, origin = source.around(outline)
    # OpenCV counts from pixel centres, and boxes from pixel corners.
    to_patch = np.column_stack([inverse[:, :2], transform_points(np.full(2, 0.5), inverse) - 0.5 - origin])
    pixels = np.empty((height, width, patch.pixels.shape[2]), np.uint8)
    for band in range(0, pixels.shape[2], 4):  # OpenCV warps up to four bands at once
        warped = cv2.warpAffine(
            patch.pixels[..., band : band + 4], to_patch, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        pixels[..., band : band + 4] = warped.reshape(height, width, -1)

    grid = np.mgrid[:height:IGNORE_STRIDE, :width:IGNORE_STRIDE]
    x, y = (row[0] * grid[1] + row[1] * grid[0] + row[2] for row in inverse)
    known = (x >= 0) & (y >= 0) & (x < source.size[0]) & (y < source.size[1])
    if patch.valid is not None:
        known[known] = patch.valid[(y[known] - origin[1]).astype(int), (x[known] - origin[0]).astype(int)]
    if source.area is not None:
        shapely.prepare(source.area)
        known &= shapely.contains_xy(source.area, x, y)
    ignore = (~known).astype(np.uint8)

    everything = source.boxes.xywha
    reach = np.hypot(everything[:, 2:3], everything[:, 3:4]) / 2
    near = np.flatnonzero(
        ((everything[:, :2] + reach > outline.min(0)) & (everything[:, :2] - reach < outline.max(0))).all(1)
    )
    boxes = source.boxes[near]
    xywha = _moved(boxes.xywha, matrix, is_round[boxes.labels])
    boxes = Boxes(xywha, boxes.labels, difficult=boxes.difficult)
    area = xywha[:, 2] * xywha[:, 3]
    iou = paired_iou(xywha, np.tile([width / 2, height / 2, width, height, 0.0], (len(near), 1)))
    share = iou * (area + width * height) / (1 + iou) / area
    counts = (share >= WHOLE) & ~boxes.difficult
    for corners in boxes.corners[~counts & (share > 0)]:
        cv2.fillConvexPoly(ignore, np.rint(corners / IGNORE_STRIDE).astype(np.int32), (1,))
    peaks = transform_points(source.peaks(near[counts], patch, origin), matrix)
    return Window(pixels, ignore.astype(bool), boxes[counts], peaks)


def _moved(xywha: NDArray[np.float64], matrix: NDArray[np.float64], is_round: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Boxes under a similarity. A round object gets the upright bounds of the ellipse in its box."""
    axis = np.column_stack([np.cos(xywha[:, 4]), np.sin(xywha[:, 4])]) @ matrix[:, :2].T
    angle, sides = np.arctan2(axis[:, 1], axis[:, 0]), xywha[:, 2:4] * np.hypot(*matrix[0, :2])
    cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
    sides = np.where(is_round[:, None], np.hypot(sides * cos, sides[:, ::-1] * sin), sides)
    return np.column_stack([transform_points(xywha[:, :2], matrix), sides, np.where(is_round, 0, angle)])
