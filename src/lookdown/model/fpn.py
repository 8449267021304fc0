"""The papers' feature pyramid network, and the towers that their heads put on it."""

import math

from torch import Tensor, nn

from lookdown.model.spec import PyramidSpec


def group_norm(width: int) -> nn.GroupNorm:
    """32 groups, or as many as leave two channels to each."""
    return nn.GroupNorm(math.gcd(32, width, max(width // 2, 1)), width)


def head_conv(inputs: int, outputs: int, size: int = 3, bias: float | None = 0.0) -> nn.Conv2d:
    """A convolution that starts as those of both papers' heads do."""
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=bias is not None)
    nn.init.normal_(conv.weight, std=0.01)
    if conv.bias is not None:
        nn.init.constant_(conv.bias, bias or 0.0)
    return conv


def tower(channels: int, width: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs in [channels] + [width] * (depth - 1):
        layers += [head_conv(inputs, width, bias=None), group_norm(width), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class Fpn(nn.Module):
    """Maps the backbone's {stride: map} to one map per stride of the spec, finest first.

    GFL's has no normalisation, and makes the levels beyond the backbone's from its own coarsest.
    That of Oriented RepPoints has GroupNorm, and makes them from the backbone's coarsest.
    """

    def __init__(self, spec: PyramidSpec, channels: dict[int, int]) -> None:
        super().__init__()
        self.strides, self.reppoints = spec.strides, spec.kind == "reppoints"
        sources = sorted((stride for stride in channels if stride >= spec.strides[0]), reverse=True)
        self.top = sources[0]

        def conv(inputs: int, size: int, stride: int = 1) -> nn.Module:
            layer = nn.Conv2d(inputs, spec.width, size, stride, size // 2, bias=not self.reppoints)
            nn.init.xavier_uniform_(layer.weight)
            if layer.bias is None:
                return nn.Sequential(layer, group_norm(spec.width))
            nn.init.zeros_(layer.bias)
            return layer

        self.lateral = nn.ModuleDict({str(s): conv(channels[s], 1) for s in sources})
        self.smooth = nn.ModuleDict({str(s): conv(spec.width, 3) for s in sources if s in spec.strides})
        beyond = {2 * self.top: channels[self.top]} if self.reppoints else {}
        self.down = nn.ModuleDict({str(s): conv(beyond.get(s, spec.width), 3, 2) for s in spec.strides if s > self.top})

    def forward(self, maps: dict[int, Tensor]) -> list[Tensor]:
        merged: dict[int, Tensor] = {}
        for name, lateral in self.lateral.items():
            stride = int(name)
            merged[stride] = lateral(maps[stride])
            if stride < self.top:
                merged[stride] = merged[stride] + nn.functional.interpolate(merged[2 * stride], scale_factor=2.0)
        levels = {int(name): smooth(merged[int(name)]) for name, smooth in self.smooth.items()}
        for name, down in self.down.items():
            finer = int(name) // 2
            levels[int(name)] = down(maps[finer] if self.reppoints and finer == self.top else levels[finer])
        return [levels[stride] for stride in self.strides]
