"""Messages and progress bars. Both go to standard error, which leaves standard output to results."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

LOG_INTERVAL = 15.0
"""Seconds between progress lines when standard error is a file or a pipe."""


def say(text: str) -> None:
    """Tell the user something. The text is never read as markup."""
    print(text, file=sys.stderr, flush=True)


def some(names: Iterable[object], most: int = 5) -> str:
    """List the first few names and count the rest: "a, b and 3 more"."""
    rest = iter(names)
    shown = ", ".join(map(str, islice(rest, most)))
    hidden = sum(1 for _ in rest)
    return f"{shown} and {hidden} more" if hidden else shown


@contextmanager
def progress(title: str) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(share done in [0, 1], note)`: a bar with the time left on a terminal, else a line now and then."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        label, note = (TextColumn(f"{{task.{name}}}", markup=False) for name in ("description", "fields[note]"))
        columns = label, BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), note
        with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2) as bar:
            task = bar.add_task(title, total=1, note="")
            yield lambda done, text: bar.update(task, completed=done, note=text)
        return

    last_time, last_done = time.monotonic(), 0.0

    def log(done: float, text: str) -> None:
        nonlocal last_time, last_done
        now = time.monotonic()
        if now - last_time >= LOG_INTERVAL and done > last_done:
            minutes, seconds = divmod(round((now - last_time) * max(1 - done, 0) / (done - last_done)), 60)
            say(f"{title}: {done:4.0%}, {minutes}:{seconds:02} left  {text}".rstrip())
            last_time, last_done = now, done

    yield log
