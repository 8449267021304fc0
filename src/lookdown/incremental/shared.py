"""Extending by training the shared backbone and pyramids, while a frozen copy of the model teaches the old classes.

This is the dual-branch paper's method, its baselines and its ablations: `Distillation` holds the switches.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from lookdown.incremental.responses import Response, distil
from lookdown.model.file import Model
from lookdown.model.grid import to_device
from lookdown.model.head import Head
from lookdown.model.network import Network
from lookdown.model.spec import BranchSpec
from lookdown.model.targets import Targets
from lookdown.training.inherit import inherit_branch
from lookdown.training.objective import Objective, freeze, freeze_stem
from lookdown.training.recipe import Distillation, Preset

ERD = Distillation(branch=False, selection="ers", loss="squared")
RECIPES = {"mds-dist": Distillation(), "erd": ERD, "finetune": replace(ERD, classes=0, boxes=0)}


@contextmanager
def only_classes(head: Head, part: slice) -> Iterator[None]:
    """Let a head answer for some of its classes alone, so that the others get neither labels nor a say."""
    with ExitStack() as hooks:
        for name in head.class_layers:
            hooks.enter_context(head.get_submodule(name).register_forward_hook(lambda _, __, out: out[:, part]))
        yield


class Distilled(Objective):
    """Eq. 1: the detection loss of the new classes, plus each old branch's distance from its teacher."""

    tally: Tensor
    """Crops in which the teacher saw something; recent sums of the student's and of the teacher's scores there."""
    crops = 0

    def __init__(self, model: Model, classes: tuple[str, ...], preset: Preset, method: str) -> None:
        assert preset.distil is not None
        teacher, recipe = Network.from_model(model), preset.distil
        network = _student(teacher, classes, preset, method)
        old = len(model.spec.branches)
        super().__init__(network, preset.losses, [network.backbone, network.pyramids, network.heads[:old]])
        self.teacher, self.recipe, self.new = teacher, recipe, slice(-len(classes), None)
        self.distils = any((recipe.classes, recipe.boxes, recipe.features, recipe.anchor))
        self.register_buffer("tally", torch.zeros(3), persistent=False)
        freeze([teacher])
        freeze_stem(network, preset.schedule.frozen_stride)
        if not self.distils:  # nothing reaches the other branches
            own = network.pyramids[network.spec.branches[-1].pyramid]
            freeze([*network.heads[:-1], *(pyramid for pyramid in network.pyramids if pyramid is not own)])

    def train(self, mode: bool = True) -> "Distilled":
        super().train(mode)
        self.teacher.eval()
        return self

    def forward(self, pixels: Tensor, targets: Targets) -> dict[str, Tensor]:
        network, teacher = self.network, self.teacher
        maps = network.backbone(pixels)
        pyramids = [pyramid(maps) for pyramid in network.pyramids]
        with only_classes(network.head(-1), self.new):
            terms = network.head(-1).loss(pyramids[network.spec.branches[-1].pyramid], pixels, targets, self.losses)
        if not self.distils:
            return terms
        maps = teacher.backbone(pixels)
        taught = [pyramid(maps) for pyramid in teacher.pyramids]
        for index, branch in enumerate(teacher.spec.branches):
            head, levels = teacher.head(index), taught[branch.pyramid]
            theirs = Response(head, levels, *head.scan(levels), pixels)
            known = to_device(targets.known(head.strides), pixels).view(len(pixels), -1)
            head, levels = network.head(index), pyramids[branch.pyramid]
            with only_classes(head, slice(len(branch.classes))):
                ours = Response(head, levels, *head.scan(levels), pixels)
                for name, term in distil(ours, theirs, known, self.recipe).items():
                    terms[name] = terms.get(name, 0) + term
            self._count(ours.logits.detach(), theirs.logits, known, branch.threshold)
        return terms

    def _count(self, student: Tensor, teacher: Tensor, known: Tensor, threshold: float) -> None:
        ours, theirs = (logits.amax(1).sigmoid().view(known.shape) for logits in (student, teacher))
        seen = (theirs > threshold) & known
        self.crops += len(seen)
        self.tally[0] += seen.any(1).sum()
        self.tally[1:] = 0.98 * self.tally[1:] + (torch.stack([ours, theirs]) * seen).sum((1, 2))

    def report(self) -> str | None:
        """How much the new images showed of the old classes, which is all that holds them, and how scores drifted."""
        showing, ours, theirs = self.tally.tolist()
        if not self.crops:
            return None
        drift = f" Towards the end the student gave them {ours / theirs:.0%} of the teacher's score." if theirs else ""
        return f"The teacher saw old objects in {showing / self.crops:.0%} of the crops.{drift}"


def _student(teacher: Network, classes: tuple[str, ...], preset: Preset, method: str) -> Network:
    """The teacher's copy, with a new head on the first branch's pyramid, or with new rows in the last head."""
    assert preset.distil is not None
    *kept, last = teacher.spec.branches
    if preset.distil.branch:
        first = teacher.spec.branches[0]
        branches = (*kept, last, BranchSpec(classes, preset.head, first.pyramid, recipe={"method": method}))
    else:
        recipe: dict[str, str | int | float | bool] = {"method": method, "inherited": len(last.classes)}
        branches = (*kept, replace(last, classes=last.classes + classes, recipe=recipe, likeness=False))
    network = Network(replace(teacher.spec, branches=branches))
    network.backbone.load_state_dict(teacher.backbone.state_dict())
    network.likenesses.load_state_dict(teacher.likenesses.state_dict(), strict=False)
    for index in range(len(branches)):
        inherit_branch(network, index, teacher, index if index <= len(kept) else 0)
    return network
