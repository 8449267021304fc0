import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests neither touch the user's cache nor download anything."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOKDOWN_CACHE", os.fspath(tmp_path_factory.mktemp("cache")))
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield
