"""Scenes of painted rectangles, and a stand-in network that finds exactly what of them it is shown."""

import cv2
import numpy as np
import rasterio

from lookdown.geometry import Boxes, corners, iou
from lookdown.model.spec import BackboneSpec, BranchSpec, HeadSpec, ModelSpec, PyramidSpec

GROUND = 40


def paint(width, height, xywha, labels=None):
    """An RGB scene in which blue marks the objects and red gives their class."""
    pixels = np.full((height, width, 3), GROUND, np.uint8)
    for index, quad in enumerate(corners(np.array(xywha, float).reshape(-1, 5))):
        label = 0 if labels is None else labels[index]
        cv2.fillConvexPoly(pixels, np.round((quad - 0.5) * 16).astype(np.int32), (50 + 50 * label, 0, 255), shift=4)
    return pixels


def painted_spec(classes=("ship", "harbor"), **fields):
    branch = BranchSpec(tuple(classes), HeadSpec())
    return ModelSpec(BackboneSpec("none", (0, 0, 0), (1, 1, 1)), (PyramidSpec(),), (branch,), **fields)


class PaintedRuntime:
    """Reports each blue patch, as far as it lies in the window: a cut object gives a short box."""

    name = "painted"
    feeders = 2

    def __init__(self, spec=None):
        self.spec = spec or painted_spec()
        self.windows = []

    def predict(self, pixels, thresholds, alone=False):
        assert pixels.shape[0] % self.spec.stride == 0 == pixels.shape[1] % self.spec.stride
        self.windows.append(pixels.shape[:2])
        patches, _ = cv2.findContours((pixels[..., 2] > 147).astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        boxes, labels = [], []
        for patch in patches:
            (x, y), (width, height), degrees = cv2.minAreaRect(patch)
            boxes.append((x + 0.5, y + 0.5, width + 1, height + 1, np.radians(degrees)))
            labels.append(max(round(pixels[int(y), int(x), 0] / 50) - 1, 0))
        found = Boxes(np.array(boxes, float).reshape(-1, 5), np.array(labels, int), np.full(len(boxes), 0.9))
        return self.passing(found, thresholds)

    def passing(self, found, thresholds):
        counts = [len(branch.classes) for branch in self.spec.branches]
        return found[found.scores > np.repeat(thresholds, counts)[found.labels]]


def assert_one_box_each(found, xywha, least=0.75):
    """Each object has one box that overlaps it by `least`, and there are no others."""
    truth = np.array(xywha, float).reshape(-1, 5)
    assert len(found) == len(truth)
    assert iou(truth, found.xywha).max(axis=1).min() >= least


def write_geotiff(path, pixels, west=500_000, north=5_000_000, metres=0.5, crs="EPSG:32633", **profile):
    height, width, count = pixels.shape
    transform = rasterio.Affine(metres, 0, west, 0, -metres, north)
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, pixels.dtype, **profile) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path
