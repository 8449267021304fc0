"""What `train` and `extend` are told beyond their recipe, and the data that this names."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.dataset import Dataset
from lookdown.formats.read import has_validation, read_dataset
from lookdown.messages import say


@dataclass(frozen=True, kw_only=True)
class Options:
    """The fields are documented in `commands.learning`."""

    data: str | Path
    out: Path
    val: str | Path | None = None
    images: str | Path | None = None
    classes: Sequence[str] | None = None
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
        if self.seed < 0:
            raise LookdownError(f"--seed is {self.seed}. Give zero or more.")

    @property
    def checkpoint(self) -> Path:
        return self.out.with_name(f"{self.out.name}.checkpoint")

    def check_output(self, *inputs: str | Path | None) -> None:
        """Refuse an output that cannot be written, or whose writing would lose a model or an unfinished run."""
        given = [path for path in (self.data, self.val, self.images, self.area, *inputs) if path]
        check_output(self.out, overwrite=self.overwrite or self.resume, inputs=given)
        if self.checkpoint.exists() and not (self.resume or self.overwrite):
            raise LookdownError(
                f"{self.checkpoint} holds an unfinished run. Go on with --resume, or start anew with --overwrite."
            )

    def read_training(self, *, horizontal: bool = False) -> Dataset:
        data = read_dataset(
            self.data,
            split="train",
            images=self.images,
            classes=self.classes,
            area=self.area,
            class_column=self.class_column,
            horizontal=horizontal,
        )
        return _announced(data, self.data)

    def read_validation(self, *, horizontal: bool) -> Dataset | None:
        """`val`, or else the data's own validation split, if it has one."""
        path = self.val or (self.data if has_validation(self.data) else None)
        if path is None:
            return None
        # A folder brings its own images; a label file is likely to describe those that --images names.
        images = self.images if path == self.data or Path(path).is_file() else None
        data = read_dataset(path, split="val", images=images, class_column=self.class_column, horizontal=horizontal)
        return _announced(data, path)


def _announced(data: Dataset, path: str | Path) -> Dataset:
    objects = sum(len(image.boxes) for image in data.images)
    say(f"{path}: {data.format}, {len(data.images)} images, {objects} objects of {len(data.classes)} classes.")
    for note in data.notes:
        say(f"  {note}")
    return data
