"""Finished tiles on disk, so that an interrupted survey can go on."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes
from lookdown.messages import say


class Journal:
    """Boxes by a key that stands for all that they depend on. Nothing is read back unless the run resumes."""

    def __init__(self, store: sqlite3.Connection, resume: bool) -> None:
        self._store, self._resume = store, resume
        self.reused = 0
        self.needed = False
        """Set this to keep the file after a run that came to its end."""

    def get(self, key: str) -> Boxes | None:
        row = self._resume and self._store.execute("SELECT boxes FROM tiles WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        self.reused += 1
        table = np.frombuffer(row[0], "<f8").reshape(-1, 7)
        return Boxes(table[:, :5], table[:, 5].astype(int), table[:, 6])

    def put(self, key: str, boxes: Boxes) -> None:
        table = np.column_stack([boxes.xywha, boxes.labels, boxes.scores]).astype("<f8")
        self._store.execute("REPLACE INTO tiles VALUES (?, ?)", (key, table.tobytes()))

    def __bool__(self) -> bool:
        """Whether it holds any tile."""
        return bool(self._store.execute("SELECT 1 FROM tiles LIMIT 1").fetchone())


def journal_path(out: Path) -> Path:
    out = out.resolve()
    return out.with_name(f".{out.name}.resume")


@contextmanager
def open_journal(out: Path, resume: bool) -> Iterator[Journal]:
    """The journal beside an output. It lets only one run write that output, and goes once the work is done."""
    path = journal_path(out)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as store:
            # Each tile is its own transaction: a kill loses none, and a power cut only the latest.
            store.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS tiles (key TEXT PRIMARY KEY, boxes BLOB); PRAGMA user_version = 1"
            )
            journal = Journal(store, resume)
            if journal and not resume:
                say(f"An unfinished run for {out} left its progress. Starting anew; --resume would go on from there.")
            try:
                yield journal
            except BaseException:
                journal.needed = True
                raise
            finally:
                if journal.needed and journal:
                    say("Finished tiles are kept: the same command with --resume skips them.")
                else:
                    store.close()
                    path.unlink()
    except sqlite3.Error as error:
        remedy = {
            "SQLITE_BUSY": f"Another run is writing {out}: wait for it, or choose another --out.",
            "SQLITE_NOTADB": "Delete that file to start anew.",
            "SQLITE_CORRUPT": "Delete that file to start anew.",
        }.get(error.sqlite_errorname, "Check the disk's space, and that the folder can be written.")
        raise LookdownError(f"Cannot keep the progress in {path}: {error}. {remedy}") from error
