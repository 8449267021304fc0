import json

import numpy as np
import pytest
import safetensors.numpy
from support.models import random_model

from lookdown import LookdownError, load_model
from lookdown.model.file import save_model
from lookdown.model.network import Network


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = random_model(("naïve", "<b>"), more=[("=1+1",)], scale=0.5, resolution=0.3)
    return save_model(model, tmp_path_factory.mktemp("model") / "m.safetensors")


def rewritten(saved, path, change):
    with safetensors.safe_open(saved.path, "numpy") as file:
        header = json.loads(file.metadata()["lookdown"])
    change(header)
    safetensors.numpy.save_file(saved.weights, path, {"lookdown": json.dumps(header)})
    return path


def test_a_file_holds_the_whole_model(saved):
    loaded = load_model(saved.path)
    assert loaded.spec == saved.spec
    assert loaded.digest == saved.digest == Network.from_model(loaded).to_model().digest


def test_half_precision_halves_the_file(saved, tmp_path):
    small = save_model(saved, tmp_path / "small.safetensors", half=True)
    assert small.path.stat().st_size < 0.6 * saved.path.stat().st_size
    assert load_model(small.path).digest == small.digest != saved.digest
    for name, array in saved.weights.items():
        assert small.weights[name].dtype == array.dtype
        assert np.allclose(small.weights[name], array, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("length", [0, 5, 200, -1])
def test_a_truncated_file_is_refused(saved, tmp_path, length):
    (tmp_path / "cut").write_bytes(saved.path.read_bytes()[:length])
    with pytest.raises(LookdownError, match="cut short"):
        load_model(tmp_path / "cut")


def test_foreign_weights_are_refused(tmp_path):
    safetensors.numpy.save_file({"w": np.zeros(3)}, tmp_path / "other")
    with pytest.raises(LookdownError, match="not a lookdown model"):
        load_model(tmp_path / "other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=5, model="anything"), "Upgrade"),
        (lambda header: header["model"].update(scale="large"), "damaged"),
        (lambda header: header["model"].update(branches=[]), "damaged"),
        (lambda header: header["model"]["branches"][0].update(pyramid=7), "damaged"),
        (lambda header: header["model"]["pyramids"][0].update(width=24), "do not fit"),
        (lambda header: header["model"]["backbone"].update(name="hf-hub:some/where"), "Unknown backbone"),
    ],
)
def test_a_header_that_cannot_be_followed_is_refused(saved, tmp_path, change, message):
    with pytest.raises(LookdownError, match=message):
        Network.from_model(load_model(rewritten(saved, tmp_path / "m", change)))
