"""Differentiable IoU and GIoU of a point set's convex hull, in plain PyTorch.

Shapes are fixed and no value is read back, so a GPU never waits for the host. Inside this file x and y are separate
(K, N) tensors: with the batch innermost, every operation runs over long contiguous rows.
"""

import torch
from torch import Tensor

TINY = 1e-18
"""Keeps 0/0 at 0; its square is still a float32."""
LEAST_AREA = 1e-9
"""Divisors are at least this, which bounds the gradients when both shapes have collapsed."""


def hull_giou(points: Tensor, quads: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU and GIoU (N,) of each point set's (N, K, 2) convex hull with its convex quad (N, 4, 2), wound either way.

    GIoU = IoU - (area(C) - union) / area(C), where C is the hull of both shapes. First derivatives reach `points`
    only. Values and gradients are finite for repeated, collinear and collapsed points, and for edges that lie on the
    quad's. Half-precision input is computed in float32.
    """
    dtype = torch.promote_types(points.dtype, torch.float32)
    quads = quads.detach().to(dtype)
    centre = quads.mean(1, keepdim=True)
    x, y = (points.to(dtype) - centre).permute(2, 1, 0).contiguous()
    qx, qy = (quads - centre).permute(2, 1, 0).contiguous()

    hx, hy = _hull(x, y)
    hull_area, quad_area = _area(hx, hy), _area(qx, qy)
    with torch.no_grad():
        common = _intersection(hx, hy, qx, qy).minimum(hull_area.minimum(quad_area.abs())).clamp(min=0)
    if hx.requires_grad:
        swept = _swept_area(hx, hy, qx, qy, quad_area.sign())
        common = common + (swept - swept.detach())

    union = hull_area + quad_area.abs() - common
    enclosure = _area(*_hull(torch.cat([x, qx]), torch.cat([y, qy])))
    iou = common / union.clamp(min=LEAST_AREA)
    return iou, iou - 1 + union / enclosure.clamp(min=LEAST_AREA)


def _area(x: Tensor, y: Tensor) -> Tensor:
    """Positive for a polygon that runs clockwise on screen."""
    return ((x - x[:1].detach()) * (y.roll(-1, 0) - y.roll(1, 0))).sum(0) / 2


def _hull(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """The hull's corners, clockwise on screen, padded to K by repeating the first."""
    with torch.no_grad():
        # From a corner, the other points span less than a half turn. Their bearings are taken from the direction of
        # the centroid, which lies within that span, in a measure that needs no arctangent: 2 to the half turn.
        dx, dy = x[:, None] - x, y[:, None] - y  # (to, from, N)
        cx, cy = dx.sum(0), dy.sum(0)
        ahead, aside = (dx * cx).addcmul_(dy, cy), dy.mul_(cx).addcmul_(dx, cy, value=-1)
        size = ahead.abs().add_(aside.abs())
        bearing = (size - ahead).div_(size.add_(TINY)).copysign_(aside)
        corner = (bearing.amax(0) - bearing.amin(0) < 2) & ((cx != 0) | (cy != 0))
        around, order = torch.where(corner, torch.atan2(cy, cx), torch.inf).sort(0)
        order = torch.where(around < torch.inf, order, order[:1])
    return x.gather(0, order), y.gather(0, order)


def _intersection(x: Tensor, y: Tensor, qx: Tensor, qy: Tensor) -> Tensor:
    """The shared area, as a sum over pairs of edges; `kernels.polygons.intersection` gives the reasoning."""

    def edges(x: Tensor, y: Tensor) -> tuple[Tensor, ...]:
        end = x.roll(-1, 0)
        slope = torch.where((end - x).abs() > TINY, (y.roll(-1, 0) - y) / (end - x), 0)
        return x, y, x.minimum(end), x.maximum(end), slope, (end - x).sign()

    ax, ay, a_left, a_right, a_slope, a_sign = edges(x[:, None], y[:, None])
    bx, by, b_left, b_right, b_slope, b_sign = edges(qx, qy)
    left = a_left.maximum(b_left)  # (K, 4, N)
    width = a_right.minimum(b_right).sub_(left).clamp_(min=0)
    first = (ay - by).addcmul_(left - ax, a_slope).addcmul_(bx - left, b_slope)
    last = first.addcmul(width, a_slope - b_slope)
    gaps = first.abs().add_(last.abs()).add_(TINY)
    mean_gap = first.div_(gaps).mul_(last).clamp_(max=0).add_(gaps, alpha=0.5)
    return (mean_gap.mul_(width).mul_(a_sign).sum(0) * b_sign).sum(0).abs() / 2


def _swept_area(x: Tensor, y: Tensor, qx: Tensor, qy: Tensor, winding: Tensor) -> Tensor:
    """A linear function of the hull's corners that has the shared area's gradient.

    The shared area changes by what the hull's edges sweep inside the quad. So each edge is clipped to its stretch
    [start, end] within the quad's four half-planes, and its two corners share that stretch by the lever rule.
    """
    with torch.no_grad():
        ex, ey = (qx.roll(-1, 0) - qx) * winding, (qy.roll(-1, 0) - qy) * winding
        depth = ((y[:, None] - qy) * ex).addcmul_(qx - x[:, None], ey)  # (K, 4, N), positive inside
        rise = depth.roll(-1, 0) - depth
        inward = rise.sign().add_(1).clamp_(max=1)  # an edge parallel to a side "enters" it before 0 or after 1
        crossing = depth.div_(rise.add_(TINY)).neg_().clamp_(0, 1)
        start = (crossing * inward).amax(1)
        end = crossing.maximum(inward).amin(1).maximum(start)
        inside = (end - start) * winding.abs()
        far = inside * (start + end) / 2
        dx, dy = x.roll(-1, 0) - x, y.roll(-1, 0) - y
        pull_x, pull_y = ((inside - far) * normal + (far * normal).roll(1, 0) for normal in (dy, -dx))
    return (x * pull_x + y * pull_y).sum(0)
