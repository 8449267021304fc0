"""Small models with random weights, which need no download."""

import torch

from lookdown.model.backbone import describe_backbone
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec, HeadSpec, ModelSpec, PyramidSpec

TINY_BACKBONE = "mobilenetv4_conv_small_035"


def random_model(classes=("plane", "ship"), bands=3, *, more=(), seed=0, patch=0, **fields):
    """Its scores depend on the pixels, and lie around 0.01 to 0.3. `more` holds the classes of further branches."""
    groups, head = [classes, *more], HeadSpec(width=32, patch=patch)
    names = {1: ("gray",), 3: ("red", "green", "blue")}.get(bands, ("red", "green", "blue", "nir")[:bands])
    spec = ModelSpec(
        describe_backbone(TINY_BACKBONE, bands),
        (PyramidSpec(width=16),) * len(groups),
        tuple(
            BranchSpec(tuple(group), head, index, longest=64, likeness=index > 0) for index, group in enumerate(groups)
        ),
        band_names=names,
        **fields,
    )
    torch.manual_seed(seed)
    network = Network(spec)
    for name, weight in network.heads.named_parameters():
        if name.endswith(("classify.weight", "place.weight", "move.weight")):
            torch.nn.init.normal_(weight, std=0.3 if "classify" in name else 0.1)
    for likeness in network.likenesses.values():
        likeness.prototypes.normal_()
        likeness.strengths.fill_(0.4)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():  # one pass sets the normalisation's statistics
        network(torch.randint(0, 256, (4, 128, 128, bands), dtype=torch.uint8), torch.tensor(1.0))
    return network.to_model()
