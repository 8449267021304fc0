"""The default way of extending: the whole model is frozen, and the new branch gets a pyramid of its own.

No old weight or statistic changes, so the old branches give exactly what they gave before.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookdown.incremental.prototypes import fit_likeness
from lookdown.model.file import Model
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec
from lookdown.training.budget import Budget
from lookdown.training.ground import Ground
from lookdown.training.inherit import inherit_branch
from lookdown.training.memory import reused_memory
from lookdown.training.objective import Objective, freeze
from lookdown.training.recipe import Preset
from lookdown.training.sources import Source
from lookdown.training.views import object_views

VIEWS, VIEWS_SHARE = 72, 0.05
"""The most views of a class from which its likeness is solved, and the most of a timed run that they may take."""


def for_frozen_backbone(preset: Preset) -> Preset:
    """The default recipe, changed for a branch that moves no backbone, and whose images show few kinds of ground."""
    if preset.name != Preset.name:
        return preset
    return replace(
        preset,
        crops=replace(preset.crops, background=0.3, strange=True),
        schedule=replace(preset.schedule, rate=0.005),
    )


class Private(Objective):
    """The new branch checks its boxes' likeness, if the model has kept the statistics of its ground."""

    def __init__(self, model: Model, classes: tuple[str, ...], preset: Preset) -> None:
        old, spec = Network.from_model(model), model.spec
        self.ground, self.strength = Ground.of(model) if preset.likeness else None, preset.likeness
        branch = BranchSpec(classes, preset.head, len(spec.pyramids), recipe={"method": "private"})
        branches = (*spec.branches, replace(branch, likeness=self.ground is not None))
        network = Network(replace(spec, pyramids=(*spec.pyramids, preset.pyramid), branches=branches))
        network.load_state_dict(old.state_dict(), strict=False)
        # The first branch was trained together with the backbone, and usually for longest.
        inherit_branch(network, -1, old, 0)
        freeze([network.backbone, *network.pyramids[:-1], *network.heads[:-1]])
        super().__init__(network, preset.losses)

    def prepare(self, sources: Sequence[Source], budget: Budget, random: np.random.Generator) -> None:
        if self.ground:
            views = budget.allowing(object_views(sources, VIEWS, random), VIEWS_SHARE)
            likeness = self.network.likeness(len(self.network.heads) - 1)
            with reused_memory():
                fit_likeness(likeness, self.network.backbone, self.ground, views, self.strength)
