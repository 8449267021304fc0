"""DOTA's submission files, one a class: `image score x1 y1 ... x4 y4` for Task 1, `image score x0 y0 x1 y1` for 2."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np

from lookdown.formats.results.scene import SceneResult
from lookdown.formats.staging import staged


def file_name(task: int, name: str) -> str:
    """What no file system takes, or takes for a path, is percent-encoded."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|%]', lambda found: quote(found[0], safe=""), name)
    return f"Task{task}_{safe}.txt"


def write(scenes: Iterable[SceneResult], out: Path, task: int = 1) -> None:
    with staged(out, f"Task{task}_*.txt") as folder:
        files: dict[str, Path] = {}
        for scene in scenes:
            for name in set(scene.classes) - set(files):
                files[name] = folder / file_name(task, name)
                files[name].touch()  # the evaluation server wants a file for every class
            image = " ".join(scene.name.splitlines()).replace("%", "%%")
            template = f"{image} %.6f" + " %.2f" * (8 if task == 1 else 4) + "\n"
            for batch in scene.batches():
                boxes = batch.boxes
                table = np.column_stack([boxes.scores, boxes.corners.reshape(-1, 8) if task == 1 else boxes.bounds])
                for label in np.unique(boxes.labels):
                    with files[scene.classes[label]].open("a", encoding="utf-8", errors="surrogateescape") as file:
                        file.writelines(template % tuple(row) for row in table[boxes.labels == label].tolist())
