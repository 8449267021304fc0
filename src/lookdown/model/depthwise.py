"""Quick gradients of depthwise convolutions on a CPU.

oneDNN has vectorised kernels for a filter's gradient only up to a width of three, and in bfloat16 none for the input's
under a stride. What it falls back on took a third of a training step.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

STRIP = 3


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, filters: Tensor, stride: tuple[int, int], padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(maps, filters)
        ctx.stride, ctx.padding = stride, padding
        return nn.functional.conv2d(maps, filters, None, stride, padding, groups=len(filters))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (maps, filters), (down, across) = ctx.saved_tensors, ctx.padding
        channels, _, height, width = filters.shape
        kind = maps.dtype if ctx.stride == (1, 1) else torch.float32
        wanted = True, False, False
        arguments = None, ctx.stride, ctx.padding, (1, 1), False, (0, 0), channels, wanted
        of_maps = torch.ops.aten.convolution_backward(gradient.to(kind), maps.to(kind), filters.to(kind), *arguments)[0]

        padded, of_filters = nn.functional.pad(maps, (across, across, down, down)), torch.empty_like(filters)
        for left in {*range(0, width - STRIP, STRIP), width - STRIP}:
            seen = padded[..., left : left + padded.shape[3] - width + STRIP]
            of_filters[..., left : left + STRIP] = conv2d_weight(
                seen, (channels, 1, height, STRIP), gradient, ctx.stride, groups=channels
            )
        return of_maps.to(maps.dtype), of_filters, None, None


class _Depthwise(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and input.requires_grad):
            return super().forward(input)
        with torch.autocast("cpu", enabled=False):
            maps: Tensor = _Convolve.apply(input, self.weight.to(input.dtype), self.stride, self.padding)
        return maps if self.bias is None else maps + self.bias.to(input.dtype)[:, None, None]


def hasten_depthwise(network: nn.Module) -> None:
    """Give the layers that gain from it these gradients. Their weights and results stay as they are."""
    for layer in network.modules():
        if type(layer) is nn.Conv2d and layer.in_channels == layer.out_channels == layer.groups:
            plain = layer.dilation == (1, 1) and layer.padding_mode == "zeros" and isinstance(layer.padding, tuple)
            if plain and layer.kernel_size[1] >= STRIP and layer.kernel_size[1] * layer.stride[1] > STRIP:
                layer.__class__ = _Depthwise
