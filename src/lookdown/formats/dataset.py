"""Labelled images, as every reader returns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lookdown.geometry import Boxes
from lookdown.messages import some

if TYPE_CHECKING:
    import shapely


@dataclass(frozen=True)
class LabelledImage:
    """One image and its objects, in the pixels of the image as `open_raster` presents it."""

    name: str
    """Unique in its data set; the image's id in result files. The file's stem unless stems collide."""
    path: str | None
    """What `open_raster` opens; None where labels were read without their images."""
    boxes: Boxes
    """Labels index the data set's `classes`."""
    area: "shapely.Geometry | None" = None
    """The ground that was labelled, in pixels; None for the whole image."""
    resolution: float | None = None
    """Metres per pixel, where the label file says."""
    size: tuple[int, int] | None = None
    """Width and height as the label file states them, for an image that was not found."""


@dataclass(frozen=True)
class Dataset:
    """One split of a data set."""

    classes: tuple[str, ...]
    images: tuple[LabelledImage, ...]
    format: str
    oriented: bool = True
    """False where the labels carry no orientation."""
    notes: tuple[str, ...] = ()
    """What was skipped or assumed in reading, counted and named. Commands show these."""


def counted(what: str, names: Sequence[str]) -> str:
    """A note that counts and names its cases; a name is given once for each of its cases."""
    return f"{what} ({len(names):,}): {some(dict.fromkeys(names))}"
