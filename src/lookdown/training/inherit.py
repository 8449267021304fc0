"""Starting a branch from the weights of a trained one."""

import torch
from torch import nn

from lookdown.formats.names import class_key
from lookdown.model.network import Network


def inherit_branch(network: Network, branch: int, parent: Network, parent_branch: int) -> None:
    """Copy the pyramid and head. Classes are matched by name; new classes and new levels keep their fresh weights."""
    ours, theirs = network.spec.branches[branch], parent.spec.branches[parent_branch]
    _copy_fitting(network.pyramids[ours.pyramid], parent.pyramids[theirs.pyramid])
    head, parent_head = network.head(branch), parent.head(parent_branch)
    if (ours.head.kind, ours.head.width) != (theirs.head.kind, theirs.head.width):
        return
    _copy_fitting(head, parent_head, skip=tuple(f"{layer}." for layer in head.class_layers))
    known = {class_key(name): row for row, name in enumerate(theirs.classes)}
    with torch.no_grad():
        for layer in set(head.class_layers) & set(parent_head.class_layers):
            for name, weight in head.get_submodule(layer).named_parameters():
                source = parent_head.get_parameter(f"{layer}.{name}")
                for row, key in enumerate(map(class_key, ours.classes)):
                    if key in known and weight.shape[1:] == source.shape[1:]:
                        weight[row] = source[known[key]]


def _copy_fitting(module: nn.Module, parent: nn.Module, skip: tuple[str, ...] = ()) -> None:
    shapes = {name: value.shape for name, value in module.state_dict().items() if not name.startswith(skip)}
    module.load_state_dict({n: v for n, v in parent.state_dict().items() if shapes.get(n) == v.shape}, strict=False)
