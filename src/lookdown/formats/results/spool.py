"""A layer has one CRS, which is known only after the last scene. Until then the objects wait on disk."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookdown.formats.results.scene import SceneResult
from lookdown.geometry import Boxes
from lookdown.imagery.georeference import WGS84, same_crs
from lookdown.messages import say, some


@contextmanager
def spooled(scenes: Iterable[SceneResult], folder: Path) -> Iterator[tuple[str | None, Iterator[SceneResult]]]:
    """Yield the scenes' CRS (WGS 84 if they differ, None if none has one) and their objects in batches."""
    with tempfile.TemporaryFile(dir=folder) as file:
        waiting, systems, unplaced, empty = [], set(), [], Boxes.empty()
        for scene in scenes:
            systems.add(scene.crs)
            if scene.crs is None and len(scene.boxes):
                unplaced.append(scene.name)
            for batch in scene.batches():
                rows = np.column_stack([batch.boxes.xywha, batch.boxes.labels, batch.boxes.scores])
                file.write(rows.tobytes())
                waiting.append((replace(batch, boxes=empty), rows.nbytes))

        def replay() -> Iterator[SceneResult]:
            file.seek(0)
            for batch, size in waiting:
                rows = np.frombuffer(file.read(size)).reshape(-1, 7)
                yield replace(batch, boxes=Boxes(rows[:, :5], rows[:, 5].astype(np.int64), rows[:, 6]))

        crs, *others = sorted(filter(None, systems)) or [""]
        if crs and unplaced:
            say(
                f"Not on the map, unlike the other images: {some(unplaced)}. Their objects have pixel measurements "
                "but no geometry. Run them on their own to get outlines in pixels."
            )
        yield (crs or None) if all(same_crs(crs, other) for other in others) else WGS84, replay()
