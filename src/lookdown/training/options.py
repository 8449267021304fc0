"""What `train` and `extend` are told beyond their recipe, and the data that this names."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.classes import keep_classes
from lookdown.formats.dataset import Dataset
from lookdown.formats.folders import absolute
from lookdown.formats.layout import find_parts
from lookdown.formats.names import class_key
from lookdown.formats.read import has_validation, read_dataset
from lookdown.messages import say, some


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields are documented in `commands.learning`."""

    data: str | Path
    out: Path
    val: str | Path | None = None
    images: str | Path | None = None
    val_images: str | Path | None = None
    classes: Sequence[str] | None = None
    keep: str = "all"
    splits: Sequence[str] | None = None
    class_column: str | None = None
    area: str | Path | None = None
    bands: Sequence[int] | None = None
    resolution: float | None = None
    scale: float | None = None
    minutes: float | None = None
    epochs: int | None = None
    seed: int = 0
    resume: bool = False
    overwrite: bool = False
    started: float = field(default_factory=time.monotonic)
    """When the command began, from which `minutes` count."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.epochs is not None:
            raise LookdownError("--minutes and --epochs are both budgets. Give only one.")
        for name in ("minutes", "epochs", "scale", "resolution"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise LookdownError(f"--{name} is {value}. Give a number above zero.")
        if self.keep not in ("all", "holding", "holding-or-empty"):
            raise LookdownError(f"--keep is {self.keep!r}. Choose all, holding or holding-or-empty.")
        if self.seed < 0:
            raise LookdownError(f"--seed is {self.seed}. Give zero or more.")

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    def check_output(self, *inputs: str | Path | None) -> None:
        """Refuse an output that cannot be written, or whose writing would lose a model or an unfinished run."""
        given = [path for path in (self.data, self.val, self.images, self.val_images, self.area, *inputs) if path]
        check_output(self.out, overwrite=self.overwrite or self.resume, inputs=given)
        if self.checkpoint.exists() and not (self.resume or self.overwrite):
            raise LookdownError(
                f"{self.checkpoint} holds an unfinished run. Go on with --resume, or start anew with --overwrite."
            )

    def read_training(self, *, horizontal: bool = False) -> Dataset:
        if self.splits and Path(self.data).exists():  # the test set must not stand in for a named split
            offered = find_parts(absolute(self.data), absolute(self.images) if self.images else None)
            if missing := [split for split in self.splits if split not in offered]:
                raise LookdownError(
                    f"{self.data} has no {missing[0]} split. Its splits are: {some(filter(None, offered)) or 'none'}. "
                    "Change --splits, or leave it out."
                )
        read = partial(read_dataset, images=self.images, area=self.area, class_column=self.class_column)
        whole = _joined([read(self.data, split=split, horizontal=horizontal) for split in self.splits or ["train"]])
        data = whole if self.classes is None else keep_classes(whole, self.classes, self.data)
        if self.keep != "all":
            pairs, empty = zip(data.images, whole.images, strict=True), self.keep == "holding-or-empty"
            images = (image for image, full in pairs if len(image.boxes) or (empty and not len(full.boxes)))
            data = replace(data, images=tuple(images))
        return _announced(data, self.data)

    def read_validation(self, *, horizontal: bool) -> Dataset | None:
        """`val`, or else the data's own validation split, if it has one."""
        path = self.val or (self.data if not self.splits and has_validation(self.data) else None)
        if path is None:
            return None
        # A folder brings its own images; a label file is likely to describe those that --images names.
        is_own, is_folder = path == self.data, Path(path).is_dir() and Path(path).suffix != ".gdb"
        data = read_dataset(
            path,
            split="val",
            images=self.val_images or (self.images if is_own or not is_folder else None),
            area=self.area if is_own else None,
            class_column=self.class_column,
            horizontal=horizontal,
        )
        return _announced(data, path)


def _joined(parts: list[Dataset]) -> Dataset:
    """Splits as one data set. Classes are matched by name, and an image that two splits list counts once."""
    if len(parts) == 1:
        return parts[0]
    classes = {class_key(name): name for part in parts for name in part.classes}
    images = {}
    for number, part in enumerate(parts, 1):
        table = np.array([list(classes).index(class_key(name)) for name in part.classes], np.int64)
        for image in part.images:
            boxes = replace(image.boxes, labels=table[image.boxes.labels])
            images[image.path] = replace(image, name=f"{number}/{image.name}", boxes=boxes)
    notes, oriented = tuple(note for part in parts for note in part.notes), any(part.oriented for part in parts)
    return Dataset(tuple(classes.values()), tuple(images.values()), parts[0].format, oriented, notes)


def _announced(data: Dataset, path: str | Path) -> Dataset:
    objects = sum(len(image.boxes) for image in data.images)
    say(f"{path}: {data.format}, {len(data.images)} images, {objects} objects of {len(data.classes)} classes.")
    for note in data.notes:
        say(f"  {note}")
    return data
