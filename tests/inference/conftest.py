import pytest
from support.models import random_model
from support.painted import PaintedRuntime, painted_spec

from lookdown.model.file import Model, save_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Two branches of random weights, in a file."""
    return save_model(random_model(more=[("car",)]), tmp_path_factory.mktemp("model") / "model.safetensors")


@pytest.fixture
def painted(tmp_path, monkeypatch):
    """Works in an empty folder, with `painted.safetensors` as a model that finds painted rectangles."""
    runtime = PaintedRuntime(painted_spec(resolution=0.5))
    monkeypatch.setattr("lookdown.inference.survey.conduct.open_runtime", lambda *_: runtime)
    monkeypatch.chdir(tmp_path)
    save_model(Model(runtime.spec, {}), "painted.safetensors")
    return runtime
