"""Training in several processes under torchrun. With one process, all of this does nothing."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from datetime import timedelta

import torch
import torch.distributed as distributed
from torch import Tensor

from lookdown.model.device import pick_device


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def joined() -> Iterator[None]:
    """Join the processes that torchrun started, if any. Only the first one prints messages."""
    with ExitStack() as stack:
        if "TORCHELASTIC_RUN_ID" in os.environ and not distributed.is_initialized():
            device = pick_device()
            if device.type == "cuda":
                torch.cuda.set_device(device)
            # The others wait while the first one scores the held-out images.
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
            stack.callback(distributed.destroy_process_group)
            if rank():
                stack.enter_context(redirect_stderr(io.StringIO()))
        yield


def average_gradients(weights: Sequence[Tensor]) -> None:
    """Give every process the mean gradient. A weight that one of them did not use counts as zero there."""
    if count() == 1:
        return
    flat = torch.cat([(torch.zeros_like(w) if w.grad is None else w.grad).flatten() for w in weights]) / count()
    distributed.all_reduce(flat)
    for weight, part in zip(weights, flat.split([w.numel() for w in weights]), strict=True):
        weight.grad = torch.empty_like(weight).copy_(part.view(weight.shape))


def largest(*values: float) -> list[float]:
    """Each value's maximum over the processes, so that all of them take the same decision."""
    if count() == 1:
        return list(values)
    shared = torch.tensor(values, dtype=torch.float64, device=pick_device())
    distributed.all_reduce(shared, distributed.ReduceOp.MAX)
    return shared.tolist()
