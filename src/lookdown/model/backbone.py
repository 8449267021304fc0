"""A timm network as a feature extractor for 8-bit pixels of any number of bands."""

import logging
from pathlib import Path
from typing import Any

import timm
import torch
from timm.layers.format import Format
from torch import Tensor, nn

from lookdown.errors import LookdownError
from lookdown.model.depthwise import hasten_depthwise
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


def _create(name: str, **options: Any) -> Any:
    if timm.models.is_model_in_modules(name, ["swin_transformer", "swin_transformer_v2"]):
        options |= {"strict_img_size": False, "always_partition": True}  # else they take 224² pixels only
    return timm.create_model(name, features_only=True, **options)


def _unsuited(name: str, cause: object) -> LookdownError:
    return LookdownError(
        f"{name} cannot be a backbone: {cause}. Choose one that takes any image size and has maps of strides "
        "8, 16 and 32, such as a ResNet, ConvNeXt, MobileNet or Swin."
    )


class Backbone(nn.Module):
    """Maps (B, H, W, bands) uint8 pixels to {stride: (B, C, H / stride, W / stride)}, for strides 4 to 32."""

    mean: Tensor
    gain: Tensor

    def __init__(self, spec: BackboneSpec) -> None:
        super().__init__()
        _check_name(spec.name)
        self.name = spec.name
        try:
            self.net = _create(spec.name, in_chans=len(spec.mean))
        except (RuntimeError, AssertionError, AttributeError, TypeError) as error:
            raise _unsuited(spec.name, error) from error
        hasten_depthwise(self.net)
        info = self.net.feature_info
        if not {8, 16, 32} <= set(info.reduction()):
            raise _unsuited(spec.name, f"its maps have strides {info.reduction()}")
        self.channels: dict[int, int] = dict(zip(info.reduction(), info.channels(), strict=True))
        self.last_module: dict[int, str] = dict(zip(info.reduction(), info.module_name(), strict=True))
        self.register_buffer("mean", torch.tensor(spec.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor(spec.std).view(-1, 1, 1), persistent=False)

    def check_sizes(self) -> None:
        """Refuse a network that insists on one image size, or whose maps are not a whole fraction of the image."""
        self.eval()
        try:
            with torch.no_grad():
                maps = self(torch.zeros(1, 64, 128, len(self.mean), dtype=torch.uint8))
        except (RuntimeError, AssertionError) as error:
            raise _unsuited(self.name, error) from error
        if any(
            maps[stride].shape[1:] != (self.channels[stride], 64 // stride, 128 // stride) for stride in (8, 16, 32)
        ):
            raise _unsuited(self.name, "its maps do not line up with the image")

    def load_pretrained(self, file: str | Path | None = None) -> None:
        """Take ImageNet weights from timm's hub, or from a local .safetensors file of the same timm model."""
        if file is not None and (Path(file).suffix != ".safetensors" or not Path(file).is_file()):
            raise LookdownError(f"{file} is not a .safetensors file. Give timm's weights for {self.name}.")
        logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it lists the classifier's unused weights
        overlay = {"file": str(file)} if file else None
        unfit = f"The weights in {file} are damaged, or not those of {self.name}. Name their model with --backbone."
        try:
            with torch.random.fork_rng(devices=[]):
                source = _create(self.name, pretrained=True, pretrained_cfg_overlay=overlay)
        except Exception as error:  # the hub client, its HTTP library and timm each raise their own
            raise LookdownError(
                unfit
                if file
                else f"Cannot get the weights of {self.name} ({str(error).splitlines()[0]}). They are downloaded "
                "once, from huggingface.co; without a connection, pass a local copy with --weights."
            ) from error
        if file:  # timm passes over what a file lacks, which leaves those weights as the same random start gives them
            pairs = zip(source.parameters(), _create(self.name).parameters(), strict=True)
            if any(loaded.ndim > 1 and loaded.std() > 0 and loaded.equal(fresh) for loaded, fresh in pairs):
                raise LookdownError(unfit)
        weights = source.state_dict()
        for name, ours in self.net.state_dict().items():
            if ours.shape != weights[name].shape:  # the first convolution
                weights[name] = _fit_bands(weights[name], ours.shape[1])
        self.net.load_state_dict(weights)

    def modules_up_to(self, stride: int) -> list[nn.Module]:
        """Every leaf module that the maps up to this stride depend on."""
        reached = max((own for own in self.last_module if own <= stride), default=None)
        if reached is None:
            return []
        last = self.last_module[reached].replace(".", "_")  # timm flattens some names
        leaves = [(name.replace(".", "_"), module) for name, module in self.net.named_modules()]
        end = max(index for index, (name, _) in enumerate(leaves) if f"{name}_".startswith(f"{last}_"))
        return [module for _, module in leaves[: end + 1] if next(module.parameters(recurse=False), None) is not None]

    def forward(self, pixels: Tensor) -> dict[int, Tensor]:
        image = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        maps = self.net(image)
        if getattr(self.net, "output_fmt", None) == Format.NHWC:
            maps = [level.permute(0, 3, 1, 2) for level in maps]
        return dict(zip(self.net.feature_info.reduction(), maps, strict=True))


def _fit_bands(rgb: Tensor, bands: int) -> Tensor:
    """Filters for another number of bands: grey shares them out, and bands past RGB start silent."""
    if bands < 3:
        return rgb.sum(1, keepdim=True).repeat(1, bands, 1, 1) / bands
    return nn.functional.pad(rgb, (0, 0, 0, 0, 0, bands - 3))
