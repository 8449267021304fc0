import pytest
import torch

from lookdown.training.budget import CLOSING_SECONDS, GROUND_STEPS, Budget
from lookdown.training.checkpoint import Progress
from lookdown.training.optimiser import orthogonalise, rate_factor
from lookdown.training.recipe import Schedule


@pytest.mark.parametrize("shape", [(3, 16, 48), (2, 40, 8)])
def test_updates_point_along_the_polar_factor(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    core = left.mT @ orthogonalise(matrices) @ right.mT
    values = core.diagonal(dim1=1, dim2=2)
    assert torch.allclose(core, values.diag_embed(), atol=1e-3)
    assert 0.6 < values.min() < values.max() < 1.25
    assert not orthogonalise(torch.zeros(shape)).any()


def test_rates():
    line = Schedule(warm_up=0.1, warm_up_from=0, hold=0.5)
    assert [rate_factor(line, 0, done) for done in (0.05, 0.3, 0.75, 1)] == pytest.approx([0.5, 1, 0.5, 0])
    steps = Schedule(warm_up_steps=500, warm_up_from=0.2, drops=(0.5, 0.8))
    at = [(250, 0), (600, 0.4), (700, 0.5), (900, 0.9)]
    assert [rate_factor(steps, *place) for place in at] == pytest.approx([0.6, 1, 0.1, 0.01])


def test_a_timed_run_ends_in_time_and_a_pause_skips_no_schedule(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr("lookdown.training.budget.time.monotonic", lambda: clock[0])
    budget, progress, shares = Budget(10, None, 100, 0, closing_steps=10), Progress(""), [0.0]
    while progress.done < 1:
        duration = 20 if progress.step in (0, 40) else 0.5
        clock[0] += duration
        budget.advance(progress, duration)
        shares.append(progress.done)
    assert clock[0] == pytest.approx(100 - CLOSING_SECONDS - 0.5 * (10 + GROUND_STEPS), abs=0.5)
    assert torch.tensor(shares).diff().max() < 0.03
