import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither touch the user's cache nor download anything."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKDOWN_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield


@pytest.fixture
def exact_cpu(monkeypatch):
    """PyTorch on the CPU in float32, whatever the machine has."""
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("torch.backends.mps.is_available", lambda: False)
    monkeypatch.setattr("lookdown.model.device.has_bf16", lambda _: False)
