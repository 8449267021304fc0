"""Tiles searched by the workers of a Ray cluster, with the same code as here."""

import logging
import os
import re
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from typing import Any
from unittest.mock import patch

from lookdown.errors import LookdownError
from lookdown.inference.runtime import RuntimeName, count_threads, open_runtime
from lookdown.inference.survey.job import Job, Outcome
from lookdown.inference.survey.workers import Workers
from lookdown.inference.windows import Rect
from lookdown.model.file import Model

RETRIES = 10
"""How often a tile is handed out again after its worker has died."""
_LOCAL = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""No usage statistics; and the second makes Ray use the loopback address, on any system."""

_current: dict[tuple[str, str], Job] = {}
"""On a worker: the job whose files are open."""


def _search(model: Model, runtime: RuntimeName | None, folder: str, run: str, job: Job, tile: Rect) -> Outcome:
    if (run, job.name) not in _current:
        while _current:
            _current.popitem()[1].mosaic.close()
        _current[run, job.name] = job
    if os.path.isdir(folder):  # noqa: PTH112
        os.chdir(folder)  # where relative paths start
    return _current[run, job.name].search(open_runtime(model, runtime), tile, alone=True)


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Yield the `ray` module, connected to that cluster; "local" starts one that only this machine can reach."""
    with ExitStack() as stack:
        if address == "local":
            stack.enter_context(patch.dict(os.environ, _LOCAL))
        try:
            import ray
        except ImportError as error:
            raise LookdownError("--ray needs Ray. Install lookdown with its extra: pip install '.[ray]'.") from error
        if ray.is_initialized():  # the calling program's own connection
            yield ray
            return
        stack.callback(ray.shutdown)
        try:
            if found := re.fullmatch(r"([\w.-]+):(\d+)", address):  # Ray itself would keep trying for minutes
                socket.create_connection((found[1], int(found[2])), timeout=10).close()
            ray.init(address, logging_level=logging.ERROR, **(_local_settings(stack) if address == "local" else {}))
        except (OSError, OverflowError, ValueError) as error:
            raise LookdownError(
                f"Cannot reach a Ray cluster at {address}: {error}. Give HOST:PORT, or local."
            ) from error
        yield ray


def _local_settings(stack: ExitStack) -> dict[str, Any]:
    # Even without a dashboard or usage statistics, Ray's API server asks the metadata addresses of three clouds
    # where it runs, and so does its search for TPUs. No setting stops the first; tasks need neither.
    stack.enter_context(patch("ray._private.node.Node.start_api_server"))
    stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
    return {
        "include_dashboard": False,
        "resources": {"TPU": 0},
        "num_cpus": count_threads(),
        "object_store_memory": 2**29,
    }


@contextmanager
def cluster(address: str, model: Model, runtime: RuntimeName | None) -> Iterator[Workers]:
    """One task a tile: on one GPU each if the cluster has any, else on one core each."""
    with redirect_stdout(sys.stderr), connect(address) as ray:  # Ray prints the death of a worker
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if runtime in ("torch", None) else 0
        if address == "local" and not gpus:
            open_runtime(model, runtime)  # fills the cache, or each worker would compile the network
        task = ray.remote(num_cpus=1, num_gpus=min(gpus, 1), max_calls=0, max_retries=RETRIES)(_search)
        shared = ray.put(model), runtime, os.getcwd(), os.urandom(8).hex()  # noqa: PTH109
        sent: dict[Job, Any] = {}

        def submit(job: Job, tile: Rect) -> Future[Outcome]:
            if job not in sent:
                sent.clear()
                sent[job] = ray.put(replace(job, plan=replace(job.plan, area=None)))
            future: Future[Outcome] = task.remote(*shared, sent[job], tile).future()
            return future

        try:
            yield Workers(submit, 4 * max(gpus or int(resources.get("CPU", 0)), 4))
        except ray.exceptions.RayError as error:
            raise LookdownError(
                f"The Ray cluster failed: {str(error).strip().splitlines()[-1]} "
                "Check that every node has this version of lookdown, and enough memory."
            ) from error
