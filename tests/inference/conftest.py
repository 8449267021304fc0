import pytest
from support.models import random_model

from lookdown.model.file import save_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Two branches of random weights, in a file."""
    return save_model(random_model(more=[("car",)]), tmp_path_factory.mktemp("model") / "model.safetensors")
