"""Timing one contender in a process of its own, so that a peer can live in another environment, or crash."""

import json
import subprocess
import time
from collections.abc import Callable
from typing import Any

PATIENCE = 300
"""Seconds after which a contender is given up."""


def best_time(work: Callable[[], Any], seconds: float = 1.5) -> tuple[float, Any]:
    """The shortest of at least two runs, repeated for about `seconds`, and the result."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def ask(*command: object, patience: float = PATIENCE) -> Any:
    """Run a command and return the JSON that ends its output, or a string that says how it failed."""
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=patience)
    except subprocess.TimeoutExpired:
        return f"no result in {patience} s"
    if done.returncode:
        return f"failed with status {done.returncode}: {done.stderr.strip()[-120:]!r}"
    return json.loads(done.stdout[done.stdout.rfind("\n{") + 1 :])
