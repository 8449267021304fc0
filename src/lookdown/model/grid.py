"""The sites of a batch's pyramid as the assigners see them: in NumPy, on the host."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lookdown.geometry import Floats, Indices
from lookdown.model.targets import IGNORE_STRIDE, Targets


def level_sizes(targets: Targets, strides: Sequence[int]) -> Indices:
    """(L, 2): each level's cells across and down. A strided convolution rounds up."""
    return np.asarray(-(-IGNORE_STRIDE * np.array(targets.ignore.shape[:0:-1]) // np.array(strides)[:, None]))


def sites_around(targets: Targets, strides: Sequence[int], reach: int) -> tuple[Indices, Floats]:
    """On each level, the n sites within `reach` cells of the one nearest to each object's centre.

    Returns their rows in `sites.flatten`'s order, (G, L, n), and their offsets from that centre in pixels,
    (G, L, n, 2). The offsets of those that lie outside the level are infinite.
    """
    sizes, step = level_sizes(targets, strides)[:, None], np.array(strides)[:, None, None]
    counts, centre = sizes.prod(2), targets.boxes.xywha[:, None, None, :2]
    square = np.mgrid[-reach : reach + 1, -reach : reach + 1].reshape(2, -1).T[:, ::-1]
    cells = np.clip(np.rint(centre / step), 0, sizes - 1).astype(np.int64) + square
    inside = np.clip(cells, 0, sizes - 1)
    rows = counts.cumsum(0) - counts + inside[..., 1] * sizes[..., 0] + inside[..., 0]
    return rows + targets.image[:, None, None] * counts.sum(), np.where(cells == inside, cells * step - centre, np.inf)


def to_device(array: NDArray[np.generic], like: Tensor) -> Tensor:
    """A host array on the device of `like`; real numbers become float32."""
    return torch.as_tensor(array.astype(np.float32) if array.dtype.kind == "f" else array, device=like.device)


def to_host(tensor: Tensor) -> Floats:
    return np.asarray(tensor.detach().float().cpu().numpy(), np.float64)
