"""The whole network: one backbone, and a pyramid and head for each branch."""

from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from lookdown.errors import LookdownError
from lookdown.model.backbone import Backbone
from lookdown.model.file import GROUND, RANGE, Model
from lookdown.model.fpn import Fpn
from lookdown.model.gfl.heads import LightGflHead, TowerGflHead
from lookdown.model.head import Found, Head
from lookdown.model.likeness import Likeness
from lookdown.model.points.dense import DensePointHead
from lookdown.model.points.sparse import SparsePointHead
from lookdown.model.pyramid import LightPyramid
from lookdown.model.spec import BranchSpec, HeadSpec, ModelSpec, PyramidSpec

HEADS: dict[str, Callable[[HeadSpec, int, Sequence[int], int], Head]] = {
    "sparse-points": SparsePointHead,
    "dense-points": DensePointHead,
    "gfl": TowerGflHead,
    "light-gfl": LightGflHead,
}


def _build_pyramid(spec: PyramidSpec, channels: dict[int, int]) -> nn.Module:
    return LightPyramid(spec, channels) if spec.kind == "light" else Fpn(spec, channels)


def _build_head(branch: BranchSpec, pyramid: PyramidSpec) -> Head:
    return HEADS[branch.head.kind](branch.head, pyramid.width, pyramid.strides, len(branch.classes))


class Network(nn.Module):
    """Built with random weights; `from_model` fills them in."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.backbone = Backbone(spec.backbone)
        self.pyramids = nn.ModuleList(_build_pyramid(pyramid, self.backbone.channels) for pyramid in spec.pyramids)
        self.heads = nn.ModuleList(_build_head(branch, spec.pyramids[branch.pyramid]) for branch in spec.branches)
        checked = {str(index): len(branch.classes) for index, branch in enumerate(spec.branches) if branch.likeness}
        self.likenesses = nn.ModuleDict({index: Likeness(self.backbone.channels, n) for index, n in checked.items()})
        self.to(memory_format=torch.channels_last)

    @classmethod
    def from_model(cls, model: Model) -> "Network":
        """The model's network on the CPU, in evaluation mode."""
        network = cls(model.spec)
        try:
            names = [name for name in model.weights if not name.startswith((RANGE, GROUND))]
            network.load_state_dict({name: torch.tensor(model.weights[name]) for name in names})
        except RuntimeError as error:
            raise LookdownError(
                f"{model.path or 'The model'} is damaged: its weights do not fit the network that it describes. "
                "Copy the file again, or train it anew."
            ) from error
        return network.eval()

    def to_model(self) -> Model:
        """A copy of the present weights."""
        return Model(self.spec, {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()})

    def head(self, branch: int) -> Head:
        return cast(Head, self.heads[branch])

    def likeness(self, branch: int) -> Likeness:
        return cast(Likeness, self.likenesses[str(branch)])

    def levels(self, maps: dict[int, Tensor], branch: int) -> list[Tensor]:
        """What a branch's head reads, from the backbone's maps."""
        return cast(list[Tensor], self.pyramids[self.spec.branches[branch].pyramid](maps))

    def forward(self, pixels: Tensor, threshold: Tensor) -> Found:
        """Detections in (B, H, W, bands) uint8 pixels, whose H and W are multiples of the stride.

        They pass the threshold, which is a scalar or has an entry for each branch.
        """
        maps = self.backbone(pixels)
        pyramids = [pyramid(maps) for pyramid in self.pyramids]
        parts, first_label = [], 0
        for index, branch in enumerate(self.spec.branches):
            least = threshold[index] if threshold.ndim else threshold
            found = self.head(index).predict(pyramids[branch.pyramid], pixels, least)
            if branch.likeness:
                found = self.likeness(index)(maps, found, least)
            boxes = found.boxes + torch.tensor([*branch.shift, 0, 0, 0], dtype=torch.float32, device=pixels.device)
            parts.append(found._replace(boxes=boxes, labels=found.labels + first_label))
            first_label += len(branch.classes)
        return Found(*(torch.cat(column) for column in zip(*parts, strict=True)))
