"""Who searches the tiles: threads here, or a cluster."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple

from lookdown.inference.runtime import Runtime
from lookdown.inference.survey.job import Job, Outcome
from lookdown.inference.windows import Rect


class Workers(NamedTuple):
    submit: Callable[[Job, Rect], Future[Outcome]]
    queue: int
    """How many tiles to submit ahead, so that no worker waits."""


@contextmanager
def threads(runtime: Runtime, alone: bool) -> Iterator[Workers]:
    """Each thread reads a window, waits for the network and sorts its boxes, so that reading and computing overlap."""
    pool = ThreadPoolExecutor(runtime.feeders)
    try:
        yield Workers(lambda job, tile: pool.submit(job.search, runtime, tile, alone), 4 * runtime.feeders)
    finally:
        pool.shutdown(cancel_futures=True)
