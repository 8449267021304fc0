"""The objects that a survey found."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.results import SceneResult
from lookdown.geometry import Boxes, Floats

if TYPE_CHECKING:
    import geopandas

MOST_HELD = 1_000_000
"""Objects kept in memory when they also go to a file."""


class Detection(NamedTuple):
    """One object, in the pixels of its image."""

    image: str
    name: str
    """Of its class."""
    score: float
    box: tuple[float, ...]
    """cx, cy, w, h, angle."""
    corners: Floats


@dataclass(repr=False)
class Detections:
    """The objects found. `len` counts them, iteration gives each as a `Detection`, and `str` is a summary."""

    classes: tuple[str, ...]
    out: Path | None = None
    counts: dict[str, int] = field(init=False)
    """Objects by class."""
    areas: dict[str, dict[str, int]] = field(default_factory=dict)
    """With an area: objects by polygon and class."""
    failures: dict[str, str] = field(default_factory=dict)
    """The scenes that could not be read, and why. None of their objects is among the results."""
    searched: int = 0
    """How many scenes were read to the end."""
    joined: int = 0
    """How many objects were left out of a scene because an earlier one shows them too."""
    _scenes: list[SceneResult] | None = field(default_factory=list)

    def __post_init__(self) -> None:
        self.counts = dict.fromkeys(self.classes, 0)

    def add(self, scene: SceneResult) -> None:
        self.searched += 1
        for name, count in zip(self.classes, np.bincount(scene.boxes.labels).tolist(), strict=False):
            self.counts[name] += count
        if self.out and len(self) > MOST_HELD:
            self._scenes = None
        if self._scenes is not None:
            self._scenes.append(scene)

    @property
    def scenes(self) -> list[SceneResult]:
        """Each scene with its boxes and its georeference, in the order given."""
        if self._scenes is None:
            raise LookdownError(f"Over {MOST_HELD:,} objects are not held in memory. Read them from {self.out}.")
        return self._scenes

    @property
    def boxes(self) -> Boxes:
        """All objects as arrays, scene after scene, each by falling score. Labels index `classes`."""
        return Boxes.concatenate(scene.boxes for scene in self.scenes)

    def to_geodataframe(self) -> "geopandas.GeoDataFrame":
        """One row an object, with the attributes, geometry and CRS that a GeoPackage of them has."""
        try:
            import geopandas
        except ImportError as error:
            raise LookdownError("A GeoDataFrame needs geopandas. Install it: pip install geopandas") from error
        import pyarrow as pa

        from lookdown.formats.results.arrow import SCHEMA, tables
        from lookdown.formats.results.spool import spooled

        with spooled(self.scenes, Path(tempfile.gettempdir())) as (crs, batches):
            frame = pa.concat_tables([SCHEMA.empty_table(), *tables(batches, crs)]).to_pandas()
        return geopandas.GeoDataFrame(frame, geometry=geopandas.GeoSeries.from_wkb(frame["geometry"]), crs=crs)

    def __len__(self) -> int:
        return sum(self.counts.values())

    def __iter__(self) -> Iterator[Detection]:
        for scene in self.scenes:
            boxes = scene.boxes
            rows = zip(boxes.labels.tolist(), boxes.scores.tolist(), boxes.xywha.tolist(), boxes.corners, strict=True)
            for label, score, box, corners in rows:
                yield Detection(scene.name, self.classes[label], score, tuple(box), corners)

    def __repr__(self) -> str:
        lines = [f"{_tally(self.counts)}, in {self.searched:,} scene{'s' * (self.searched != 1)}."]
        lines += [f"  {name}: {_tally(counts)}" for name, counts in self.areas.items()]
        if self.failures:
            lines.append(f"Not read, and missing from these results: {', '.join(self.failures)}.")
        return "\n".join([*lines, f"Wrote {self.out}." if self.out else "Nothing was written: --out names a file."])


def _tally(counts: dict[str, int]) -> str:
    total, parts = sum(counts.values()), ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f"{total:,} object{'s' * (total != 1)}" + (f" ({parts})" if total else "")
