"""Solving for a branch's `Likeness`: the direction in which each class lies from the ground that the model knows."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from lookdown.model.backbone import Backbone
from lookdown.model.likeness import SKETCH, Likeness
from lookdown.training.ground import Ground
from lookdown.training.views import box_features
from lookdown.training.window import Window

EVEN_TRUST = 5
"""A class that was seen this often is checked at half strength."""


@torch.no_grad()
def fit_likeness(
    likeness: Likeness, backbone: Backbone, ground: Ground, views: Iterable[Window], strength: float
) -> None:
    samples = [(box_features(backbone, view, view.boxes.xywha), torch.tensor(view.boxes.labels)) for view in views]
    features, labels = (torch.cat(parts) for parts in zip(*samples, strict=True))
    if not len(labels):
        return
    members = labels == torch.arange(len(likeness.strengths))[:, None]
    white = ground.whitened(features)
    rows = _reduction(members.float() @ normalize(white))
    seen = normalize(white @ rows.T)
    directions = normalize(members.float() @ seen)
    typical = (directions @ seen.T).where(members, torch.nan).nanmedian(1).values.nan_to_num(1).clamp(min=0.1)

    projection = ground.flattened(rows) * ground.gains
    layers = likeness.fine, likeness.coarse
    for layer, weight in zip(layers, projection.split([layer.in_channels for layer in layers], 1), strict=True):
        layer.weight.copy_(weight[..., None, None])
    likeness.fine.get_parameter("bias").copy_(-projection @ ground.mean)
    likeness.prototypes.copy_(directions / typical[:, None])
    likeness.strengths.copy_(strength * members.sum(1) / (members.sum(1) + EVEN_TRUST))


def _reduction(means: Tensor) -> Tensor:
    """(K + SKETCH, D) rows that keep the span of (K, D) means, and nearly the length of whatever lies outside it."""
    span = torch.linalg.qr(means.T).Q.T
    sketch = torch.randn(SKETCH, means.shape[1], generator=torch.Generator().manual_seed(0)) / SKETCH**0.5
    return torch.cat([span, sketch - sketch @ span.T @ span, torch.zeros(len(means) - len(span), means.shape[1])])
