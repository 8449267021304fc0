"""The default feature pyramid: narrow, top-down, and with no statistic taken over the window."""

from torch import Tensor, nn

from lookdown.model.spec import PyramidSpec


def conv_norm(inputs: int, outputs: int, size: int = 1, stride: int = 1, *, relu: bool = False) -> nn.Sequential:
    layers = [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, *([nn.ReLU(inplace=True)] if relu else []))


class Adapter(nn.Module):
    """A residual block that starts as the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen = conv_norm(width, 2 * width, 3, relu=True)
        self.narrow = conv_norm(2 * width, width)
        nn.init.zeros_(self.narrow.get_parameter("1.weight"))

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.narrow(self.widen(features))
        return features + change


class LightPyramid(nn.Module):
    """Maps the backbone's {stride: map} to one map per stride of the spec, finest first."""

    def __init__(self, spec: PyramidSpec, channels: dict[int, int]) -> None:
        super().__init__()
        self.strides = spec.strides
        self.sources = sorted((stride for stride in channels if stride >= spec.strides[0]), reverse=True)
        # Modules are keyed by stride, so that pyramids with different levels can inherit from each other.
        self.lateral = nn.ModuleDict({str(s): conv_norm(channels[s], spec.width) for s in self.sources})
        self.adapt = nn.ModuleDict(
            {
                str(s): nn.Sequential(*(Adapter(spec.width) for _ in range(spec.adapters if s >= 16 else 0)))
                for s in self.sources
            }
        )
        self.down = nn.ModuleDict(
            {str(s): conv_norm(spec.width, spec.width, 3, 2) for s in spec.strides if s not in channels}
        )

    def forward(self, maps: dict[int, Tensor]) -> list[Tensor]:
        levels: dict[int, Tensor] = {}
        for stride in self.sources:
            level = self.lateral[str(stride)](maps[stride])
            if 2 * stride in levels:
                level = level + nn.functional.interpolate(levels[2 * stride], scale_factor=2.0)
            levels[stride] = self.adapt[str(stride)](level)
        for name, down in self.down.items():
            levels[int(name)] = down(levels[int(name) // 2].relu())
        return [levels[stride] for stride in self.strides]
