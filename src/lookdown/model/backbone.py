"""A timm network as a feature extractor for 8-bit pixels of any number of bands."""

import logging
from pathlib import Path

import timm
import torch
from torch import Tensor, nn

from lookdown.errors import LookdownError
from lookdown.model.spec import BackboneSpec


def describe_backbone(name: str, bands: int) -> BackboneSpec:
    """The spec of a timm model, with the normalisation that its weights were trained with."""
    _check_name(name)
    try:
        config = timm.models.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise LookdownError(f"Unknown backbone weights {name!r}: {error}") from error
    mean, std = (config.mean, config.std) if config else ((0.5,) * 3, (0.25,) * 3)

    def per_band(rgb: tuple[float, ...]) -> tuple[float, ...]:
        grey = (sum(rgb) / len(rgb),)
        return tuple(255 * value for value in (tuple(rgb) + grey * (bands - 3) if bands >= 3 else grey * bands))

    return BackboneSpec(name, per_band(mean), per_band(std))


def _check_name(name: str) -> None:
    # With a prefix such as "hf-hub:", timm would fetch a configuration that a model file names.
    if ":" in name or not timm.is_model(name):
        raise LookdownError(f"Unknown backbone {name!r}. Give a name from `timm.list_models()`.")


class Backbone(nn.Module):
    """Maps (B, H, W, bands) uint8 pixels to {stride: (B, C, H / stride, W / stride)}, for strides 4 to 32."""

    mean: Tensor
    gain: Tensor

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        _check_name(spec.name)
        self.name = spec.name
        self.net = timm.create_model(spec.name, features_only=True, in_chans=len(spec.mean))
        info = self.net.feature_info
        self.channels: dict[int, int] = dict(zip(info.reduction(), info.channels(), strict=True))
        self.last_module: dict[int, str] = dict(zip(info.reduction(), info.module_name(), strict=True))
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(spec.std).view(-1, 1, 1), persistent=False)

    def load_pretrained(self, file: str | Path | None = None) -> None:
        """Take ImageNet weights from timm's hub, or from a local .safetensors file of the same timm model."""
        if file is not None and (Path(file).suffix != ".safetensors" or not Path(file).is_file()):
            raise LookdownError(f"{file} is not a .safetensors file. Give timm's weights for {self.name}.")
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it lists the classifier's unused weights
        overlay = {"file": str(file)} if file else None
        try:
            source = timm.create_model(self.name, pretrained=True, features_only=True, pretrained_cfg_overlay=overlay)
        except Exception as error:  # the hub client, its HTTP library and timm each raise their own
            raise LookdownError(
                f"Cannot get the weights of {self.name} ({str(error).splitlines()[0]}). They are downloaded once, "
                "from huggingface.co; without a connection, pass a local copy with --weights."
            ) from error
        weights = source.state_dict()
        for name, ours in self.net.state_dict().items():
            if ours.shape != weights[name].shape:  # the first convolution
                weights[name] = _fit_bands(weights[name], ours.shape[1])
        self.net.load_state_dict(weights)

    def modules_up_to(self, stride: int) -> list[nn.Module]:
        """Every leaf module that the map of this stride depends on."""
        last = self.last_module[stride].replace(".", "_")  # timm flattens some names
        leaves = [(name.replace(".", "_"), module) for name, module in self.net.named_modules()]
        end = max(index for index, (name, _) in enumerate(leaves) if f"{name}_".startswith(f"{last}_"))
        return [module for _, module in leaves[: end + 1] if next(module.parameters(recurse=False), None) is not None]

    def forward(self, pixels: Tensor) -> dict[int, Tensor]:
        image = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        return dict(zip(self.net.feature_info.reduction(), self.net(image), strict=True))


def _fit_bands(rgb: Tensor, bands: int) -> Tensor:
    """Filters for another number of bands: grey shares them out, and bands past RGB start silent."""
    if bands < 3:
        return rgb.sum(1, keepdim=True).repeat(1, bands, 1, 1) / bands
    return nn.functional.pad(rgb, (0, 0, 0, 0, 0, bands - 3))
