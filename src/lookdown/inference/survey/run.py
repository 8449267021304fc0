"""The survey itself: tiles go out to the workers, and finished scenes come back in order."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import islice

from lookdown.errors import LookdownError
from lookdown.geometry import Boxes
from lookdown.inference.merge import not_among
from lookdown.inference.survey.job import Job, Outcome
from lookdown.inference.survey.journal import Journal
from lookdown.inference.survey.neighbours import Sheet
from lookdown.inference.survey.parallel import ahead
from lookdown.inference.survey.workers import Workers
from lookdown.inference.windows import Rect
from lookdown.messages import progress


@dataclass
class Survey:
    """Iterate over it for each scene and its objects. A scene of which any tile fails gives None."""

    tiles: dict[Job, list[Rect]]
    workers: Workers
    journal: Journal | None = None
    failures: dict[str, str] = field(default_factory=dict)
    joined: int = 0
    """Objects left out because an earlier file has them."""

    def __iter__(self) -> Iterator[tuple[Job, Boxes | None]]:
        tasks = ahead((self._start(job, tile) for job in self.tiles for tile in self.tiles[job]), self.workers.queue)
        total, done, objects = sum(map(len, self.tiles.values())), 0, 0
        earlier: dict[Sheet, Boxes] = {}
        awaited = Counter(neighbour.sheet for job in self.tiles for neighbour in job.neighbours)
        with progress("Detecting") as update:
            for job, tiles in self.tiles.items():
                parts = []
                for task in islice(tasks, len(tiles)):
                    if (part := self._finish(job, *task)) is not None:
                        parts.append(part)
                    done += 1
                    update(done / total, f"{objects:,} objects" if objects else "")
                job.mosaic.close()
                found = None if job.name in self.failures else self._join(job, job.plan.merge(parts), earlier)
                # A scene's objects are held only until its last neighbour has been compared with them.
                awaited.subtract(neighbour.sheet for neighbour in job.neighbours)
                for sheet in (neighbour.sheet for neighbour in job.neighbours if not awaited[neighbour.sheet]):
                    earlier.pop(sheet, None)
                if found is not None:
                    if awaited[job.sheet]:
                        earlier[job.sheet] = found
                    objects += len(found)
                yield job, found

    def _start(self, job: Job, tile: Rect) -> tuple[str | None, Future[Outcome] | Boxes]:
        """The tile's key in the journal, and its objects or the promise of them."""
        if job.name in self.failures:
            return None, Boxes.empty()
        key = job.key and f"{job.key} {tile}"
        if key and self.journal is not None and (known := self.journal.get(key)) is not None:
            return None, known
        return key, self.workers.submit(job, tile)

    def _finish(self, job: Job, key: str | None, pending: Future[Outcome] | Boxes) -> Boxes | None:
        outcome = pending if isinstance(pending, Boxes) else pending.result()
        if isinstance(outcome, LookdownError):
            self.failures.setdefault(job.name, str(outcome))
            return None
        if key and self.journal is not None:
            self.journal.put(key, outcome)
        return outcome

    def _join(self, job: Job, found: Boxes, earlier: dict[Sheet, Boxes]) -> Boxes:
        sheets = [neighbour.sheet for neighbour in job.neighbours if neighbour.sheet in earlier]
        if not sheets:
            return found
        known = Boxes.concatenate(sheet.boxes_in(job.sheet, earlier[sheet]) for sheet in sheets)
        new = not_among(found, known, job.plan.oriented, job.plan.one_class)
        self.joined += len(found) - len(new)
        return new
