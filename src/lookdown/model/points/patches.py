"""A second look at a candidate's own pixels, turned and stretched so that its box is always in the same place.

Feature maps are too coarse to tell where a thin object's sides lie, or to part it from the one moored beside it.
"""

import torch
from torch import Tensor, nn

from lookdown.model.sites import Sites

TILE = 4
"""A patch is read in tiles of this many samples a side."""
FILTERS = 32
MARGIN = 0.3
"""The ground shown on each side of the box, in roots of its area."""
NOISE = 10.0
"""Contrast below this many grey levels is not stretched to full strength."""


class PatchReader(nn.Module):
    """Maps boxes to `width` numbers, from `side` × `side` samples of the first three bands in and around each."""

    grid: Tensor

    def __init__(self, side: int, width: int) -> None:
        super().__init__()
        tiles = side // TILE
        self.filters = nn.Linear(3 * TILE**2, FILTERS)
        self.mix = nn.Linear(tiles**2 * FILTERS, width, bias=False)
        steps = (torch.arange(side) + 0.5) / side - 0.5
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).view(2, tiles, TILE, tiles, TILE)
        self.register_buffer("grid", grid.transpose(2, 3).reshape(2, -1), persistent=False)

    def forward(self, sites: Sites, centre: Tensor, sides: Tensor, angle: Tensor) -> Tensor:
        """(N, width) for boxes of (N, 2) centres, measured from their sites, (N, 2) sides and (N,) angles."""
        with torch.autocast(centre.device.type, enabled=False):
            patch = self.cut(sites, centre, sides, angle).flatten(1)
            patch = nn.functional.layer_norm(patch, [3 * self.grid.shape[1]], eps=NOISE**2)
        tiles = patch.unflatten(1, (self.grid.shape[1] // TILE**2, 3 * TILE**2))
        read: Tensor = self.mix(self.filters(tiles).relu().flatten(1))
        return read

    def cut(self, sites: Sites, centre: Tensor, sides: Tensor, angle: Tensor) -> Tensor:
        """(N, side², 3) samples, tile by tile."""
        width, height = (sides + 2 * (MARGIN * (sides[:, :1] * sides[:, 1:]).sqrt() + 2)).unbind(1)
        cos, sin = angle.cos(), angle.sin()
        u, v = self.grid
        x = centre[:, :1] + (width * cos)[:, None] * u - (height * sin)[:, None] * v
        y = centre[:, 1:] + (width * sin)[:, None] * u + (height * cos)[:, None] * v
        return sites.look(x, y)
