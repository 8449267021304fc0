import os
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from support.painted import write_geotiff

from lookdown import LookdownError, detect
from lookdown.cli import main
from lookdown.inference.survey.cluster import connect
from lookdown.inference.survey.journal import Journal

pytest.importorskip("ray")


def test_a_cluster_gives_the_local_result_also_when_a_worker_is_killed(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # one worker, which is quick to start and easy to find
    rng = np.random.default_rng(0)
    write_geotiff("long.tif", rng.integers(0, 256, (32, 12_000, 3), np.uint8))
    write_geotiff("next.tif", rng.integers(0, 256, (32, 300, 3), np.uint8), west=506_000)
    Path("short.tif").write_bytes(Path("next.tif").read_bytes()[:2000])
    local = detect(model, "*.tif", out="local.geojson", score=0.005)
    assert len(local) > 20

    with connect("local") as ray:
        (node,) = ray.nodes()
        assert node["NodeManagerAddress"] == "127.0.0.1"
        assert "dashboard" not in ray._private.worker._global_node.all_processes, "it would look for cloud metadata"
        worker = ray.remote(lambda: os.getpid())
        doomed, put = [ray.get(worker.remote())], Journal.put

        def put_and_kill(*arguments):
            put(*arguments)
            if doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        monkeypatch.setattr(Journal, "put", put_and_kill)
        with pytest.raises(SystemExit, match="1"):  # for short.tif
            main(["detect", str(model.path), "*.tif", "--out", "ray.geojson", "--score", "0.005", "--ray", "local"])
    assert not doomed
    assert Path("ray.geojson").read_bytes() == Path("local.geojson").read_bytes()


def test_a_cluster_that_does_not_answer_is_named(model):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(LookdownError, match="Cannot reach a Ray cluster"):
            detect(model, np.zeros((32, 32, 3), np.uint8), ray=f"127.0.0.1:{deaf.getsockname()[1]}")
