"""The weights of the detection losses, and the class loss that the heads share."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

PRIOR_BIAS = -4.595
"""The logit of 0.01, at which class scores start."""


@dataclass(frozen=True)
class Losses:
    """Loss and matching weights. λ and μ are the symbols of the Saliency-Guided RepPoints paper."""

    classes: float = 1.0
    refine: float = 2.0
    """λ1: hull GIoU of the refined points."""
    init: float = 1.0
    """Hull GIoU of the initial points."""
    guidance: float = 0.05
    """λ3: Chamfer distance from the initial points to the saliency peaks."""
    corners: float = 2.5
    """Distance from each outer point to the box corner that lies furthest in its direction."""
    matches: int = 9
    """Sites that DDA gives each object; the paper has one."""
    candidates: int = 16
    """Nearby sites among which they are chosen."""
    class_cost: float = 2.0
    """μ1."""
    overlap_cost: float = 2.0
    """μ2."""
    centre_cost: float = 5.0
    """μ3."""
    repulsion_cost: float = 2.0
    """μ4."""
    assigner: Literal["dda", "apaa"] = "dda"
    """Of the dense point head."""
    border: float = 0.1
    """The dense point head's pull on refined points outside their box; initial points get half of it."""
    box: float = 2.0
    """GFL's GIoU."""
    distribution: float = 0.25
    """GFL's distribution focal loss."""
    anchor: float = 5.0
    """The side of ATSS's anchors in strides, which decides an object's level."""
    rescue: bool = True
    """Give a site to the objects that ATSS leaves without any."""


def quality_focal(logits: Tensor, quality: Tensor) -> Tensor:
    """Elementwise quality focal loss: cross-entropy against a soft target, times the squared miss."""
    entropy = nn.functional.binary_cross_entropy_with_logits(logits, quality, reduction="none")
    return entropy * (quality - logits.sigmoid()).square()


def focal(logits: Tensor, present: Tensor) -> Tensor:
    """Elementwise focal loss (γ 2, α 0.25) against targets of 0 and 1."""
    return quality_focal(logits, present) * (0.75 - 0.5 * present)
