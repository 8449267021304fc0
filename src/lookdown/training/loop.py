"""The one training loop."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from lookdown.errors import LookdownError
from lookdown.messages import progress as progress_bar
from lookdown.messages import say
from lookdown.model.device import autocast, pick_device
from lookdown.training import ranks
from lookdown.training.budget import Budget
from lookdown.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from lookdown.training.crops import Batch, Crops
from lookdown.training.memory import reused_memory
from lookdown.training.objective import Objective
from lookdown.training.optimiser import make_optimisers, rate_factor
from lookdown.training.recipe import Schedule

CHECKPOINT_SECONDS = 5.0, 45.0
"""The least time between checkpoints, which are due at each epoch's end, and the most."""


class Trainer:
    def __init__(self, objective: Objective, schedule: Schedule, budget: Budget, checkpoint: Path, job: str) -> None:
        self.device = pick_device()
        self.objective = objective.to(self.device)
        self.network, self.schedule, self.budget, self.checkpoint = objective.network, schedule, budget, checkpoint
        self.weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimisers = make_optimisers(self.network, schedule)
        self.progress = Progress(job)

    def resume(self) -> None:
        self.progress = load_checkpoint(self.checkpoint, self.network, self.optimisers, self.progress.job)
        self.budget.started -= self.progress.seconds
        say(f"Resuming at step {self.progress.step}, {self.progress.done:.0%} of the way.")

    def run(self, crops: Crops, until: float) -> None:
        """Train until this share of the budget is spent. Ctrl-C finishes the step and leaves a checkpoint."""
        progress = self.progress
        self.objective.train()
        batches = self._batches(crops)
        saved = last = time.monotonic()
        with progress_bar("Training") as show, _deferred_interrupt() as interrupt, reused_memory():
            while progress.done < until:
                loss = self._step(next(batches))
                progress.loss += (loss - progress.loss) / min(progress.step + 1, 50)
                now = time.monotonic()
                self.budget.advance(progress, now - last)
                last = now
                progress.done, stop, broken = ranks.largest(progress.done, interrupt.is_set(), not math.isfinite(loss))
                if broken:
                    raise LookdownError(
                        f"The loss is no longer finite at step {progress.step}. The learning rate is probably too "
                        f"high for this backbone: try --set schedule.rate={self.schedule.rate / 4:g} --overwrite."
                    )
                show(progress.done, f"step {progress.step}, loss {progress.loss:.2f}")
                if stop or now - saved >= CHECKPOINT_SECONDS[progress.step % self.budget.epoch > 0]:
                    saved = now
                    if not ranks.rank():
                        save_checkpoint(self.checkpoint, self.network, self.optimisers, progress)
                if stop:
                    say(f"Stopped at step {progress.step}. The same command with --resume goes on from there.")
                    raise KeyboardInterrupt

    def _batches(self, crops: Crops) -> Iterator[Batch]:
        steps = count(self.progress.step)
        if self.device.type != "cuda":  # the cores are better spent on the step itself
            return map(crops.__getitem__, steps)
        workers = min(max((os.cpu_count() or 2) // ranks.count() - 1, 1), 12)
        return iter(DataLoader(crops, None, sampler=steps, num_workers=workers))  # type: ignore[arg-type]

    def _step(self, batch: Batch) -> float:
        with autocast(self.device):
            terms = self.objective(torch.from_numpy(batch.pixels).to(self.device), batch.targets)
        loss = torch.stack(list(terms.values())).sum()
        self.network.zero_grad()
        loss.backward()
        ranks.average_gradients(self.weights)
        if torch.nn.utils.clip_grad_norm_(self.weights, self.schedule.clip, foreach=True).isfinite():
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = group["peak"] * rate_factor(self.schedule, self.progress.step, self.progress.done)
                optimiser.step()
        return float(loss.detach())


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that no step is left half taken. A second one interrupts at once."""
    pressed = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield pressed
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, previous)

    previous = signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, previous)
