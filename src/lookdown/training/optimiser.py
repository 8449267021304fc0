"""Optimisers and the learning rate."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from lookdown.model.network import Network
from lookdown.training.recipe import Schedule

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
"""Keller Jordan's quintic, which drives singular values towards 1."""
BLOCK = 128
"""Large matrices are orthogonalised in blocks of this many rows, since the cost grows with the cube of the side."""


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates, scaled to the size of AdamW's. It needs far fewer steps than AdamW.

    PyTorch's own takes no convolutions, and iterates in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, groups: list[dict[str, object]], decay: float) -> None:
        super().__init__(groups, {"weight_decay": decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                    velocity.lerp_(weight.grad, 1 - group["momentum"])
                    alike[weight.shape].append((weight, weight.grad.lerp(velocity, group["momentum"]).flatten(1)))
            for pairs in alike.values():
                updates = torch.stack([update for _, update in pairs])
                _, rows, columns = updates.shape
                if columns >= 2 * BLOCK and rows % BLOCK == 0:
                    updates = updates.view(-1, BLOCK, columns)
                size = 0.2 * max(updates.shape[1:]) ** 0.5
                for (weight, _), update in zip(pairs, orthogonalise(updates).view(len(pairs), -1), strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.view(weight.shape), alpha=group["lr"] * size)


def orthogonalise(matrices: Tensor, steps: int = 4) -> Tensor:
    """(N, rows, columns) matrices with their singular vectors kept, and their singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT, steps).mT.contiguous()
    # Each step multiplies by a polynomial of the Gram matrix, so all the steps can run on that small square.
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    gram = matrices @ matrices.mT
    bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-12  # at least the largest eigenvalue, and tighter than 1
    gram, total = gram / bound, None
    for step in range(steps):
        factor = torch.baddbmm(gram, gram, gram, beta=NEWTON_SCHULZ[1], alpha=NEWTON_SCHULZ[2])
        factor.diagonal(dim1=1, dim2=2).add_(NEWTON_SCHULZ[0])
        total = factor / bound.sqrt() if total is None else factor @ total
        if step < steps - 1:
            gram = factor @ gram @ factor
    assert total is not None
    return torch.bmm(total, matrices)


def make_optimisers(network: Network, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """Optimisers that between them cover the trainable weights. Each group's full rate is its `peak`."""
    in_backbone = set(network.backbone.parameters())
    outputs = {w for index in range(len(network.heads)) for w in network.head(index).output_weights()}
    trainable = [weight for weight in network.parameters() if weight.requires_grad]

    def groups(weights: list[nn.Parameter], **values: float) -> list[dict[str, object]]:
        rates = {True: schedule.rate * schedule.backbone_rate, False: schedule.rate}
        return [
            {"params": [w for w in weights if (w in in_backbone) == inside], "lr": rate, "peak": rate, **values}
            for inside, rate in rates.items()
        ]

    if schedule.optimiser == "sgd":
        return [torch.optim.SGD(groups(trainable), momentum=0.9, weight_decay=schedule.decay)]
    # Muon suits hidden layers that mix channels: not depthwise filters, norms or the last layers.
    hidden = [
        w for w in trainable if schedule.optimiser == "muon" and w.ndim > 1 and w.shape[1] > 1 and w not in outputs
    ]
    rest = [w for w in trainable if w not in set(hidden)]
    plain = groups([w for w in rest if w.ndim > 1], weight_decay=schedule.decay)
    plain += groups([w for w in rest if w.ndim <= 1], weight_decay=0)
    return [Muon(groups(hidden), schedule.decay), torch.optim.AdamW(plain, betas=(0.9, 0.99), fused=True)]


def rate_factor(schedule: Schedule, step: int, done: float) -> float:
    """The share of the full learning rate at a step, when `done` of the run is over."""
    warmth = min(step / schedule.warm_up_steps if schedule.warm_up_steps else done / schedule.warm_up, 1)
    rise = schedule.warm_up_from + (1 - schedule.warm_up_from) * warmth
    if schedule.drops:
        return float(rise * 0.1 ** sum(done >= drop for drop in schedule.drops))
    return min(rise, max(1 - done, 0) / (1 - schedule.hold))
