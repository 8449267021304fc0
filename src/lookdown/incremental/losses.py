"""Distances between a student's and a teacher's responses at N selected sites. All are zero for N = 0."""

import torch
from torch import Tensor, nn

from lookdown.training.recipe import Distillation

LD_TEMPERATURE, LD_WEIGHT = 10.0, 0.25


def squared_error(student: Tensor, teacher: Tensor) -> Tensor:
    return (student - teacher).square().sum() / max(student.numel(), 1)


def decorrelation(student: Tensor, teacher: Tensor, dim: int) -> Tensor:
    """The mean of 1 - Pearson's ρ along `dim` (eqs. 9 to 12). Fewer than three values have no useful ρ, and give 0.

    It is worked out as half the squared distance of the standardised vectors, which is exactly 0 for equal ones.
    """
    if student.shape[dim] < 3:
        return student.sum() * 0
    ours, theirs = (
        nn.functional.normalize(y - y.mean(dim, keepdim=True), dim=dim, eps=1e-4) for y in (student, teacher)
    )
    return squared_error(ours, theirs) * student.shape[dim] / 2


def class_distance(student: Tensor, teacher: Tensor, recipe: Distillation) -> Tensor:
    """Between (N, classes) logits: DIST (eq. 13), or ERD's squared error, which also serves for a single class."""
    if recipe.loss == "squared" or student.shape[1] == 1:
        return squared_error(student, teacher)
    ours, theirs = ((z / recipe.softmax).softmax(1) if recipe.softmax else z.sigmoid() for z in (student, teacher))
    return recipe.inter * decorrelation(ours, theirs, 1) + recipe.intra * decorrelation(ours, theirs, 0)


def localisation_distance(student: Tensor, teacher: Tensor, weight: Tensor) -> Tensor:
    """LD (eqs. 14 and 15) between (N, 4, bins) side logits, summed with (N,) weights, and scaled as in ERD."""
    ours, theirs = ((z / LD_TEMPERATURE).log_softmax(2) for z in (student, teacher))
    divergence = nn.functional.kl_div(ours, theirs, reduction="none", log_target=True).mean((1, 2))
    return LD_WEIGHT * LD_TEMPERATURE**2 * (weight * divergence).sum()


def point_distance(student: Tensor, teacher: Tensor, weight: Tensor) -> Tensor:
    """Between (N, 9, 2) point sets in pixels, in place of LD: smooth L1 in units of the teacher's spread.

    Each point is held to its counterpart, and not to the nearest: the next layer's weights belong to its index.
    """
    spread = ((teacher - teacher.mean(1, keepdim=True)).square().sum(2).mean(1) + 1).sqrt()[:, None, None]
    miss = nn.functional.smooth_l1_loss(student / spread, teacher / spread, reduction="none", beta=1 / 9)
    return (weight * miss.sum(2).mean(1)).sum() / torch.clamp(weight.sum(), min=1)
