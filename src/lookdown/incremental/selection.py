"""Which of a teacher's responses are worth distilling.

Statistics are taken per image, over the sites of all levels that are not ignored. Comparisons are strict, so a
uniform response selects nothing.
"""

import torch
from torch import Tensor

from lookdown.training.recipe import Distillation

ERS_DEVIATIONS = 2.0


def _stands_out(values: Tensor, known: Tensor, deviations: float, *, unbiased: bool = False) -> Tensor:
    """Which of (B, S, C) values lie that many standard deviations above the mean of their image and channel."""
    values, weights = values.float(), known[..., None]
    count = weights.sum(1, keepdim=True)
    # Measured from the maximum, a uniform channel is exactly zero, whatever the rounding of its sum.
    values = (values - values.masked_fill(~weights, -torch.inf).amax(1, keepdim=True)).masked_fill(~weights, 0)
    centred = (values - values.sum(1, keepdim=True) / count.clamp(min=1)) * weights
    variance = centred.square().sum(1, keepdim=True) / (count - int(unbiased)).clamp(min=1)
    return centred > deviations * variance.sqrt()


def ers(responses: Tensor, known: Tensor) -> Tensor:
    """ERD's elastic response selection: (B, S) sites whose strongest of (B, S, C) responses stands out."""
    return _stands_out(responses.amax(2, keepdim=True), known, ERS_DEVIATIONS, unbiased=True)[..., 0]


def mds(responses: Tensor, known: Tensor, k1: float, k2: float) -> Tensor:
    """Multi-granularity dynamic selection (eqs. 2 to 7): sites that stand out in a channel, then among all sites."""
    first = _stands_out(responses, known, k1).any(2, keepdim=True)
    return (first & _stands_out(responses.amax(2, keepdim=True) * first, known, k2))[..., 0]


def select(responses: Tensor, known: Tensor, recipe: Distillation) -> Tensor:
    """The rows of (B * S, C) responses that the recipe selects among the (B, S) known sites."""
    responses, chosen = responses.unflatten(0, known.shape), known
    if recipe.selection != "none":
        chosen = ers(responses, known) if recipe.selection == "ers" else mds(responses, known, recipe.k1, recipe.k2)
    return chosen.flatten().nonzero()[:, 0]
