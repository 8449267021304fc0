"""From boxes to points, and from points to boxes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lookdown.geometry.arrays import Floats, shaped

_ALONG = np.array([-0.5, 0.5, 0.5, -0.5])
_ACROSS = np.array([-0.5, -0.5, 0.5, 0.5])


def corners(xywha: ArrayLike) -> Floats:
    """The corners (N, 4, 2) of boxes (N, 5), clockwise on screen, from the one that is top left at angle 0."""
    cx, cy, w, h, angle = shaped("xywha", xywha, None, 5).T[..., None]
    cos, sin, along, across = np.cos(angle), np.sin(angle), w * _ALONG, h * _ACROSS
    return np.stack([cx + (along * cos - across * sin), cy + (along * sin + across * cos)], axis=-1)


def min_area_boxes(points: ArrayLike) -> Floats:
    """The canonical box (N, 5) of least area around each set of points (N, K, 2), whatever their order."""
    from lookdown.geometry.kernels.hulls import fit_boxes

    sets = shaped("points", points, None, None, 2)
    return fit_boxes(sets.reshape(-1, 2), np.arange(len(sets) + 1) * sets.shape[1])


def polygon_boxes(polygons: Sequence[ArrayLike]) -> Floats:
    """As `min_area_boxes`, for sets (Ki, 2) of different sizes. A set without points gives a box of NaNs."""
    from lookdown.geometry.kernels.hulls import fit_boxes

    sets = [np.empty((0, 2)), *(shaped("polygon", polygon, None, 2) for polygon in polygons)]
    return fit_boxes(np.concatenate(sets), np.cumsum([len(points) for points in sets]))


def transform_points(points: Floats, matrix: Floats) -> Floats:
    """Points (..., 2) under the affine map (2, 3) p -> matrix[:, :2] @ p + matrix[:, 2]."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def transform_boxes(xywha: Floats, matrix: Floats) -> Floats:
    """The least box around each box's image under an affine map (2, 3), with its angle in [-90°, 90°).

    A box that stays a rectangle keeps its `w` side. A sheared one lies along the parallelogram's longer side.
    """
    cx, cy, w, h, angle = xywha.T
    x_axis, y_axis, shift = matrix[0] + 1j * matrix[1]  # points are complex numbers here
    cos, sin = np.cos(angle), np.sin(angle)
    along, across = x_axis * cos + y_axis * sin, y_axis * cos - x_axis * sin
    sheared = abs((along * across.conj()).real) > 1e-9 * abs(along * across)
    direction = np.angle(np.where(sheared & (abs(h * across) > abs(w * along)), across, along))
    sides = np.stack([w * along, h * across]) * np.exp(-1j * direction)
    centre = x_axis * cx + y_axis * cy + shift
    direction -= np.pi * np.floor(direction / np.pi + 0.5)
    return np.stack([centre.real, centre.imag, abs(sides.real).sum(0), abs(sides.imag).sum(0), direction], axis=1)
