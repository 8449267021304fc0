"""The cells of all pyramid levels as one table, and bilinear sampling from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import embedding, embedding_bag, max_pool2d


def flatten(maps: Sequence[Tensor]) -> Tensor:
    """Levels of (B, C, H, W) to (B * S, C). Rows run by image, then level, then y, then x."""
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1).flatten(0, 1)


def local_maxima(values: Tensor, maps: Sequence[Tensor]) -> Tensor:
    """For (B * S,) values in `flatten`'s order, the highest of each and its eight neighbours on its level."""
    rows, highest, start = values.view(maps[0].shape[0], -1), [], 0
    for level in maps:
        batch, _, height, width = level.shape
        plane = rows[:, start : start + height * width].reshape(batch, 1, height, width)
        highest.append(max_pool2d(plane, 3, 1, 1).flatten(1))
        start = start + height * width
    return torch.cat(highest, 1).flatten()


@dataclass(frozen=True)
class Sites:
    """Some rows of a flattened pyramid, with where they lie. Fields have one entry a site."""

    rows: Tensor
    image: Tensor
    start: Tensor
    """The first row of the site's image."""
    first: Tensor
    """The row of the top-left cell of the site's level, in its image."""
    cell: Tensor
    """(N, 2): x and y in cells."""
    size: Tensor
    """(N, 2): the level's width and height in cells."""
    stride: Tensor
    pixels: Tensor | None = None
    """The whole (B, H, W, bands) batch, for heads that `look` at it."""

    @classmethod
    def at(cls, rows: Tensor, maps: Sequence[Tensor], strides: Sequence[int], pixels: Tensor | None = None) -> "Sites":
        # Sizes come from tensors, so that an exported graph takes windows of any shape.
        sizes = torch.stack([torch._shape_as_tensor(level)[2:] for level in maps]).to(rows.device)
        sizes = torch.stack([sizes[:, 1], sizes[:, 0]], 1)
        counts = sizes[:, 0] * sizes[:, 1]
        ends = counts.cumsum(0)
        image = torch.div(rows, ends[-1], rounding_mode="trunc")
        within = rows - image * ends[-1]
        level = (within[:, None] >= ends).long().sum(1)
        index, size = within - (ends - counts)[level], sizes[level]
        y = torch.div(index, size[:, 0], rounding_mode="trunc")
        cell = torch.stack([index - y * size[:, 0], y], 1)
        stride = torch.tensor(strides, dtype=torch.float32, device=rows.device)[level]
        return cls(rows, image, rows - within, rows - index, cell, size, stride, pixels)

    @property
    def centre(self) -> Tensor:
        """(N, 2) in pixels. As in both papers there is no half-cell offset: strided convolutions centre there."""
        return self.cell * self.stride[:, None]

    def on_finest(self, stride: int) -> "Sites":
        """The same places, for sampling from the finest level, which has this stride."""
        ratio = (self.stride / stride).long()[:, None]
        fine = self.stride * 0 + stride
        return replace(self, first=self.start, cell=self.cell * ratio, size=self.size * ratio, stride=fine)

    def taps(self, offsets: Tensor) -> tuple[Tensor, Tensor]:
        """Rows and weights, both (N, K, 4), that interpolate at (N, K, 2) pixel offsets. Outside the map is zero."""
        shift = offsets / self.stride[:, None, None]
        low = shift.detach().floor()
        part = (shift - low)[:, :, None]
        step = torch.tensor([[0, 0], [1, 0], [0, 1], [1, 1]], device=offsets.device)
        cells = (self.cell[:, None] + low.long())[:, :, None] + step
        size = self.size[:, None, None]
        inside = (cells >= 0) & (cells < size)
        weights = (step * part + (1 - step) * (1 - part)) * inside
        cells = cells * inside
        rows = self.first[:, None, None] + cells[..., 1] * size[..., 0] + cells[..., 0]
        return rows, weights[..., 0] * weights[..., 1]

    def sample(self, table: Tensor, offsets: Tensor) -> Tensor:
        """(N, K, C) features of `flatten`'s table at (N, K, 2) pixel offsets from the sites, differentiable in both."""
        rows, weights = self.taps(offsets)
        if torch.is_grad_enabled() and table.device.type != "mps":  # several times faster, but it does not export
            bags = embedding_bag(
                rows.flatten(0, 1), table.float(), mode="sum", per_sample_weights=weights.flatten(0, 1)
            )
            return bags.view(*rows.shape[:2], table.shape[1])
        return (embedding(rows, table) * weights[..., None].to(table.dtype)).sum(2)

    def look(self, x: Tensor, y: Tensor) -> Tensor:
        """(N, K, 3) float values of the pixels at (N, K) offsets from the sites. Outside the image is zero.

        They are of the first three bands; where there are fewer, the last one is repeated.
        """
        assert self.pixels is not None
        _, height, width, _ = torch._shape_as_tensor(self.pixels).to(x.device).unbind()
        # Offsets are rounded before the site is added, so that the place in the window plays no part.
        x, y = x.floor() + self.centre[:, :1], y.floor() + self.centre[:, 1:]
        across, down = x.clamp(min=0).minimum(width.float() - 1), y.clamp(min=0).minimum(height.float() - 1)
        # A diverging run gives NaN, which becomes a negative index.
        rows = (down.long().clamp(min=0) + self.image[:, None] * height) * width + across.long().clamp(min=0)
        bands = int(self.pixels.shape[3])
        values = embedding(rows, self.pixels.reshape(-1, bands))
        if bands != 3:
            values = values[..., [min(band, bands - 1) for band in range(3)]]
        return values.float().mul_(((across == x) & (down == y)).float()[..., None])
