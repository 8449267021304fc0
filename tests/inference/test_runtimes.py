from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.models import random_model

from lookdown.inference.torch_runtime import TorchRuntime


@pytest.fixture(scope="module")
def model():
    return random_model(more=[("car",)])


def test_batched_windows_get_their_own_results(model):
    rng = np.random.default_rng(0)
    windows = [rng.integers(0, 256, (64, side, 3), np.uint8) for side in (64, 64, 96, 64, 64, 96, 64, 64)]
    runtime = TorchRuntime(model, batch=3)
    alone = [runtime.predict(window, 0.01) for window in windows]
    with ThreadPoolExecutor(runtime.feeders) as pool:
        together = list(pool.map(runtime.predict, windows, [0.01] * len(windows)))
    for one, other in zip(alone, together, strict=True):
        assert len(one) > 0
        assert one.scores.sum() == pytest.approx(other.scores.sum(), rel=0.02)
