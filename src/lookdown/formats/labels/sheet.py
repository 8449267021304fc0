"""What a label file says about one image, before that image is found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats import limits


@dataclass(slots=True)
class Sheet:
    """The objects of one image, each as an outline x1, y1, x2, y2, ... of at least three points."""

    source: Path
    image: str = ""
    """The image as the file names it, if it does."""
    size: tuple[float, float] | None = None
    """The image's width and height in the labelling tool, if the file says."""
    unit: tuple[float, float] | None = None
    """For coordinates relative to the image: those of its bottom-right corner. None for pixels."""
    resolution: float | None = None
    declared: Sequence[str] = ()
    """The file's own list of classes, which gives their order."""
    names: list[str] = field(default_factory=list)
    outlines: list[Sequence[float]] = field(default_factory=list)
    difficult: list[bool] = field(default_factory=list)
    upright: dict[int, Sequence[float]] = field(default_factory=dict)
    """By object, the outline of a horizontal box that the file gives beside the oriented one."""
    oriented: bool = False
    labelled: bool = True
    """False for an image that the file lists as not yet looked at."""
    remarks: list[str] = field(default_factory=list)
    """One entry for each thing skipped or assumed."""

    def add(self, name: str, outline: Sequence[float], difficult: bool = False, *, oriented: bool = True) -> None:
        if len(outline) < 6 or len(outline) % 2:
            raise ValueError(f"an outline has {len(outline)} coordinates, not three or more x, y pairs")
        if not sum(map(abs, outline)) < limits.COORDINATE * len(outline):
            raise ValueError(f"a coordinate is not a finite number below {limits.COORDINATE:.0e}")
        if not 0 < len(name := name.strip()) <= limits.NAME_LENGTH:
            raise ValueError(f"a class name is empty or longer than {limits.NAME_LENGTH} characters")
        if len(self.names) >= limits.OBJECTS_PER_IMAGE:
            raise LookdownError(
                f"{self.source} has more than {limits.OBJECTS_PER_IMAGE:,} objects in one image. Cut the image up."
            )
        self.names.append(name)
        self.outlines.append(outline)
        self.difficult.append(difficult)
        self.oriented |= oriented

    def fill(self, names: Sequence[str], columns: Sequence[Sequence[float]], difficult: Sequence[bool]) -> None:
        """Set all objects at once, from stripped names and a column for each coordinate.

        A ValueError leaves the sheet as it was; `add` can then tell which object is at fault.
        """
        if (
            len(names) > limits.OBJECTS_PER_IMAGE
            or not all(0 < len(name) <= limits.NAME_LENGTH for name in set(names))
            or not all(math.hypot(*column) < limits.COORDINATE for column in columns)
        ):
            raise ValueError("an object may be past a limit")
        self.names, self.outlines, self.difficult = list(names), list(zip(*columns, strict=True)), list(difficult)

    def add_box(
        self, name: str, bounds: Sequence[float], difficult: bool = False, *, degrees: float = 0, oriented: bool = False
    ) -> None:
        """Add x0, y0, x1, y1, turned clockwise about its centre."""
        x0, y0, x1, y1 = bounds
        outline = turned((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0, math.radians(degrees))
        self.add(name, outline, difficult, oriented=oriented or degrees % 360 != 0)

    def also_upright(self, bounds: Sequence[float]) -> None:
        """Give the last object the horizontal box x0, y0, x1, y1."""
        x0, y0, x1, y1 = bounds
        if not sum(map(abs, bounds)) < limits.COORDINATE:
            raise ValueError("a box is not made of finite numbers")
        self.upright[len(self.names) - 1] = (x0, y0, x1, y0, x1, y1, x0, y1)


def turned(cx: float, cy: float, w: float, h: float, angle: float) -> tuple[float, ...]:
    """The outline of one box, turned by `angle` radians clockwise on screen."""
    cos, sin = math.cos(angle) / 2, math.sin(angle) / 2
    ax, ay, bx, by = w * cos, w * sin, -h * sin, h * cos
    return (
        cx - ax - bx,
        cy - ay - by,
        cx + ax - bx,
        cy + ay - by,
        cx + ax + bx,
        cy + ay + by,
        cx - ax + bx,
        cy - ay + by,
    )


def stated_size(width: str | float | None, height: str | float | None) -> tuple[float, float] | None:
    """A size as a file gives it. Tools write 0 or nothing where they do not know it."""
    try:
        size = float(width or 0), float(height or 0)
    except ValueError:
        return None
    return size if all(1 <= side < limits.COORDINATE for side in size) else None
