"""From a point set to its box, in operators that export."""

import math

import torch
from torch import Tensor


def enclosing_boxes(points: Tensor) -> Tensor:
    """(N, K, 2) points to (N, 5) rectangles of least area.

    One side of that rectangle lies along a hull edge, so trying the direction of every pair of points is exact.
    """
    count = int(points.shape[1])
    first, second = torch.tensor([(i, j) for i in range(count) for j in range(i)], device=points.device).unbind(1)
    edge = points[:, first] - points[:, second]
    # Only the direction modulo a half turn matters, so atan serves; a repeated point gives the x axis.
    angle = torch.atan(edge[..., 1] / torch.where(edge[..., 0].abs() < 1e-6, 1e-6, edge[..., 0]))
    cos, sin = angle.cos()[..., None], angle.sin()[..., None]
    x, y = points[:, None, :, 0], points[:, None, :, 1]
    along, across = x * cos + y * sin, y * cos - x * sin  # (N, pairs, K)
    sides = torch.stack([along.amin(2), along.amax(2), across.amin(2), across.amax(2), angle], 2)
    # The rectangles on the sides of a triangle have one area, so a slight order keeps rounding from choosing.
    order = 1 + 3e-5 * torch.arange(count * (count - 1) // 2, device=points.device)
    best = ((sides[..., 1] - sides[..., 0]) * (sides[..., 3] - sides[..., 2]) * order).argmin(1)
    u0, u1, v0, v1, angle = sides.gather(1, best[:, None, None].expand(-1, 1, 5))[:, 0].unbind(1)
    u, v, cos, sin = (u0 + u1) / 2, (v0 + v1) / 2, angle.cos(), angle.sin()
    width, height = u1 - u0, v1 - v0
    turned = torch.where(angle < 0, angle + math.pi / 2, angle - math.pi / 2)
    angle = torch.where(width < height, turned, angle)
    return torch.stack([u * cos - v * sin, u * sin + v * cos, width.maximum(height), width.minimum(height), angle], 1)
