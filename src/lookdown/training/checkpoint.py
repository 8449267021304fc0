"""The state of an unfinished run, kept beside its output."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
import torch
from torch import nn

from lookdown.errors import LookdownError
from lookdown.files import atomic
from lookdown.training.calibration import Calibration
from lookdown.training.history import History
from lookdown.training.revisits import Place


@dataclass
class Progress:
    """Everything about a run but its tensors. Batches follow from this, so the loader has no state."""

    job: str
    """A digest of the data and the options."""
    step: int = 0
    done: float = 0.0
    seconds: float = 0.0
    loss: float = 0.0
    calibration: Calibration | None = None
    revisits: list[Place] = field(default_factory=list)
    history: History = field(default_factory=History)


def save_checkpoint(
    path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], progress: Progress
) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
    tensors = {name: value.cpu().contiguous() for name, value in tensors.items()}
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"progress": msgspec.json.encode(progress).decode()}))


def load_checkpoint(path: Path, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer], job: str) -> Progress:
    """Restore the network and the optimisers, if the checkpoint is of this job."""
    remedy = "or start anew with --overwrite in place of --resume."
    try:
        with safetensors.safe_open(path, "pt") as file:
            progress = msgspec.json.decode((file.metadata() or {}).get("progress", ""), type=Progress)
            tensors = {tuple(name.split("/")): file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, msgspec.DecodeError, OSError) as error:
        raise LookdownError(f"{path} is damaged ({error}). Restore it, {remedy}") from error
    if progress.job != job:
        raise LookdownError(f"{path} is of a run with other data or options. Repeat that run's command, {remedy}")
    network.load_state_dict({key[1]: value for key, value in tensors.items() if key[0] == "network"})
    for number, optimiser in enumerate(optimisers):
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        for key, value in tensors.items():
            if key[0] == str(number):
                weight = weights[int(key[1])]
                # Fused optimisers need their state laid out in memory as the weight is.
                state = torch.empty_like(weight).copy_(value) if value.ndim else value.to(weight.device, copy=True)
                optimiser.state[weight][key[2]] = state
    return progress
