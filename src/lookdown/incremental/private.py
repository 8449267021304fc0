"""The default way of extending: the whole model is frozen, and the new branch gets a pyramid of its own.

No old weight or statistic changes, so the old branches give exactly what they gave before.
"""

from dataclasses import replace

from lookdown.model.file import Model
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec
from lookdown.training.inherit import inherit_branch
from lookdown.training.objective import Objective, freeze
from lookdown.training.recipe import Preset


def for_frozen_backbone(preset: Preset) -> Preset:
    """The default recipe, changed for a branch that moves no backbone, and whose images show few kinds of ground."""
    if preset.name != Preset.name:
        return preset
    return replace(
        preset,
        crops=replace(preset.crops, background=0.3, strange=True),
        schedule=replace(preset.schedule, rate=0.005),
    )


def private_branch(model: Model, classes: tuple[str, ...], preset: Preset) -> Objective:
    old, spec = Network.from_model(model), model.spec
    branch = BranchSpec(classes, preset.head, len(spec.pyramids), recipe={"method": "private"})
    network = Network(replace(spec, pyramids=(*spec.pyramids, preset.pyramid), branches=(*spec.branches, branch)))
    network.load_state_dict(old.state_dict(), strict=False)
    # The first branch was trained together with the backbone, and usually for longest.
    inherit_branch(network, -1, old, 0)
    freeze([network.backbone, *network.pyramids[:-1], *network.heads[:-1]])
    return Objective(network, preset.losses)
