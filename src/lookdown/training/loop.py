"""The one training loop."""

import math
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
from lookdown.inference.runtime import count_cores
from lookdown.messages import progress as progress_bar
from lookdown.messages import say
from lookdown.model.device import autocast, pick_device
from lookdown.training import ranks
from lookdown.training.budget import Budget
from lookdown.training.checkpoint import Progress, load_checkpoint, save_checkpoint
from lookdown.training.crops import Batch, Crops, Order
from lookdown.training.memory import reused_memory
from lookdown.training.objective import Objective
from lookdown.training.optimiser import make_optimisers, rate_factor
from lookdown.training.recipe import Schedule
from lookdown.training.revisits import locate, take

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

    def save(self) -> None:
        if self.progress.step and not ranks.rank():
            save_checkpoint(self.checkpoint, self.network, self.optimisers, self.progress)

    def run(self, crops: Crops, until: float) -> None:
        """Train until this share of the budget is spent. Ctrl-C finishes the step and leaves a checkpoint."""
        progress = self.progress
        self.objective.train()
        batches = self._batches(crops)
        saved = last = time.monotonic()
        with progress_bar("Training") as show, _deferred_interrupt() as interrupt, reused_memory():
            while progress.done < until:
                factor = rate_factor(self.schedule, progress.step, progress.done)
                try:
                    terms = self._step(next(batches), factor)
                except LookdownError:  # an image has become unreadable; once it is back, the run can resume
                    self.save()
                    raise
                except torch.OutOfMemoryError as error:
                    raise LookdownError(
                        "The GPU ran out of memory. Try a smaller --set crops.batch= or crops.size=."
                    ) from error
                loss = sum(terms.values())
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
                progress.history.add(progress.step, progress.done, progress.seconds, factor * self.schedule.rate, terms)
                show(progress.done, f"step {progress.step}, loss {progress.loss:.2f}")
                due = now - saved >= CHECKPOINT_SECONDS[progress.step % self.budget.epoch > 0]
                if stop or due or until <= progress.done < 1:
                    saved = now
                    self.save()
                if stop:
                    say(f"Stopped at step {progress.step}. The same command with --resume goes on from there.")
                    raise KeyboardInterrupt

    def _batches(self, crops: Crops) -> Iterator[Batch]:
        waiting, most = self.progress.revisits, crops.recipe.revisits * crops.recipe.batch
        steps = (Order(step, take(waiting, most, step)) for step in count(self.progress.step))
        if self.device.type != "cuda":  # the cores are better spent on the step itself
            return map(crops.__getitem__, steps)
        # Workers share the images that stay in memory, but each holds its own of those that take turns.
        # They go by cores, not threads: torchrun sets OMP_NUM_THREADS to 1, which is not meant for loaders.
        workers = min(max(count_cores() // ranks.count() - 1, 1), 4 if crops.resident.any else 12)
        loader: DataLoader[Batch] = DataLoader(crops, None, sampler=steps, num_workers=workers, worker_init_fn=_deafen)  # type: ignore[arg-type]
        return iter(loader)

    def _step(self, batch: Batch, factor: float) -> dict[str, float]:
        """Learn from a batch at this share of the full rate, and return the terms of its loss."""
        with autocast(self.device):
            terms = self.objective(torch.from_numpy(batch.pixels).to(self.device), batch.targets)
        for alarms in batch.targets.alarms:
            self.progress.revisits += locate(alarms, batch.cells)
        losses = torch.stack(list(terms.values()))
        self.network.zero_grad()
        losses.sum().backward()
        ranks.average_gradients(self.weights)
        if torch.nn.utils.clip_grad_norm_(self.weights, self.schedule.clip, foreach=True).isfinite():
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = group["peak"] * factor
                optimiser.step()
        return dict(zip(terms, losses.tolist(), strict=True))


def _deafen(_: int) -> None:
    """Ctrl-C is for the main process, which first finishes its step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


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
