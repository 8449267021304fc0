"""A survey from end to end: plan, search, count, write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from lookdown.errors import LookdownError
from lookdown.formats.results import SceneResult
from lookdown.inference.runtime import open_runtime
from lookdown.inference.survey.detections import MOST_HELD, Detections
from lookdown.inference.survey.inputs import Source
from lookdown.inference.survey.journal import open_journal
from lookdown.inference.survey.planning import Options, plan_jobs
from lookdown.inference.survey.run import Survey
from lookdown.inference.survey.workers import threads
from lookdown.messages import say, some
from lookdown.model.file import Model

if TYPE_CHECKING:
    from lookdown.inference.survey.areas import Areas


def conduct(
    model: Model,
    sources: Sequence[Source],
    options: Options,
    result: Detections,
    *,
    write: Callable[[Iterable[SceneResult]], None] | None,
    area: str | Path | None,
    resume: bool,
    ray: str | None,
) -> None:
    """Search the scenes into `result`, and stream them to `write`, which makes `result.out`, if any can be read."""
    out, areas = result.out, None
    if area is not None:
        from lookdown.inference.survey.areas import Areas

        areas = Areas(area, model.classes)
    jobs, failures = plan_jobs(model, sources, options, areas, stamped=out is not None)
    _refuse_if_all_failed(failures, len(sources))
    for cause in failures.values():
        say(f"Skipped: {cause}")
    if areas:
        areas.check()
    if resume and (unknown := [job.name for job in jobs if job.key is None]):
        say(f"Searching {some(unknown)} anew: there is no telling whether they have changed.")
    tiles = {job: job.plan.tiles() for job in jobs}
    total = sum(map(len, tiles.values()))

    result.failures = failures
    with ExitStack() as stack:
        journal = stack.enter_context(open_journal(out, resume)) if out and (total > 1 or resume) else None
        if ray is None:
            workers = threads(open_runtime(model, options.runtime), alone=total == 1)
        else:
            from lookdown.inference.survey.cluster import cluster

            workers = cluster(ray, model, options.runtime)
        survey = Survey(tiles, stack.enter_context(workers), journal, failures)
        scenes = _gather(survey, result, areas, len(sources))
        # While the objects are held in memory anyway, no file is begun that a kill would leave lying around.
        held = []
        for scene in scenes:
            held.append(scene)
            if out and len(result) > MOST_HELD:
                break
        if write:
            write(chain(held, scenes))
        if journal is not None:
            journal.needed = bool(failures)
            if resume:
                say(f"Resumed: {journal.reused:,} of {total:,} tiles were done with this model, options and input.")
    if survey.joined:
        say(f"Objects that two files show count once: {survey.joined:,} of them. --separate keeps each file's own.")
    result.joined, result.areas = survey.joined, areas.counts if areas else {}


def _gather(survey: Survey, result: Detections, areas: "Areas | None", given: int) -> Iterator[SceneResult]:
    for job, boxes in survey:
        sheet = job.sheet
        if boxes is None:
            if given > 1:
                say(f"Skipped: {survey.failures[job.name]}")
            continue
        source = sheet.source if isinstance(sheet.source, str) else ""
        scene = SceneResult(job.name, source, sheet.width, sheet.height, sheet.georeference, boxes, result.classes)
        result.add(scene)
        if areas:
            areas.count(sheet, job.plan.centres(boxes), boxes.labels)
        yield scene
    _refuse_if_all_failed(survey.failures, given)


def _refuse_if_all_failed(failures: dict[str, str], given: int) -> None:
    if len(failures) == given:
        first = next(iter(failures.values()))
        raise LookdownError(first if given == 1 else f"None of the {given:,} scenes can be searched. {first}")
