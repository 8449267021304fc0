"""Tiny networks with each kind of head, and batches for them."""

import numpy as np
import torch
from support.models import TINY_BACKBONE

from lookdown.geometry import Boxes
from lookdown.model.backbone import describe_backbone
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec, HeadSpec, ModelSpec, PyramidSpec
from lookdown.model.targets import Targets

PYRAMIDS = {
    "sparse-points": PyramidSpec("light", 16),
    "light-gfl": PyramidSpec("light", 16),
    "gfl": PyramidSpec("gfl", 16, (8, 16, 32, 64)),
    "dense-points": PyramidSpec("reppoints", 16, (8, 16, 32, 64)),
}
BOXES = [[40, 40, 36, 18, 0.5], [90, 70, 24, 50, 0]]


def lively_model(kind, classes=("a", "b", "c"), **head):
    """Random weights whose scores and boxes differ from site to site."""
    sizes = {"depth": 2, "patch": 8} if kind == "sparse-points" else {"depth": 1}
    branch = BranchSpec(tuple(classes), HeadSpec(kind, 16, **sizes, **head))
    torch.manual_seed(0)
    network = Network(ModelSpec(describe_backbone(TINY_BACKBONE, 3), (PYRAMIDS[kind],), (branch,)))
    for name, weight in network.heads.named_parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=(1.5 if "classify" in name else 1) / weight[0].numel() ** 0.5)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():  # one pass sets the normalisation's statistics
        network(noise(2, 128, 128), torch.tensor(1.0))
    return network.to_model()


def noise(*shape):
    return torch.randint(0, 256, (*shape, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def targets_of(xywha, height=128, width=128, *, labels=None, images=None, batch=1, ignore=False):
    boxes = Boxes(xywha, labels)
    peaks = np.full((len(boxes), 9, 2), np.nan, np.float32)
    peaks[:, 0] = boxes.xywha[:, :2]
    image = np.zeros(len(boxes), np.int64) if images is None else np.array(images)
    return Targets(boxes, image, peaks, np.full((batch, height // 4, width // 4), ignore))


def all_sites(height, width, strides):
    """(S, 3): x, y and stride of every site of one image, in the order of the flattened pyramid."""
    return np.array([(x, y, s) for s in strides for y in range(0, height, s) for x in range(0, width, s)], float)
