"""The one container for labelled and detected objects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from lookdown.geometry.arrays import Flags, Floats, Indices, shaped
from lookdown.geometry.rectangles import corners, min_area_boxes, transform_boxes, transform_points


@dataclass(frozen=True, init=False, eq=False)
class Boxes:
    """N oriented boxes with what is known of each. The fields have one length and are sliced together; N may be 0."""

    xywha: Floats
    """(N, 5), in the package's convention."""
    labels: Indices
    """(N,) indices into a list of class names; 0 by default."""
    scores: Floats
    """(N,); 1 by default."""
    difficult: Flags
    """(N,) objects that count neither for nor against a detector; False by default."""
    quads: Floats | None
    """(N, 4, 2) the quadrilaterals as drawn, where a format has general ones."""

    def __init__(
        self,
        xywha: ArrayLike,
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
        quads: ArrayLike | None = None,
    ) -> None:
        xywha = shaped("xywha", xywha, None, 5)
        n = len(xywha)
        vars(self).update(
            xywha=xywha,
            labels=np.zeros(n, np.int64) if labels is None else shaped("labels", labels, n, dtype=np.int64),
            scores=np.ones(n) if scores is None else shaped("scores", scores, n),
            difficult=np.zeros(n, bool) if difficult is None else shaped("difficult", difficult, n, dtype=bool),
            quads=None if quads is None else shaped("quads", quads, n, 4, 2),
        )

    @classmethod
    def empty(cls) -> "Boxes":
        return cls([])

    @classmethod
    def concatenate(cls, parts: Iterable["Boxes"]) -> "Boxes":
        """All the boxes, in order. If any part has quads, the other parts' corners stand in for theirs."""
        parts = list(parts) or [cls.empty()]
        drawn = any(part.quads is not None for part in parts)
        return cls(
            np.concatenate([part.xywha for part in parts]),
            np.concatenate([part.labels for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.difficult for part in parts]),
            np.concatenate([part.outlines for part in parts]) if drawn else None,
        )

    @classmethod
    def from_quads(
        cls,
        quads: ArrayLike,
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
    ) -> "Boxes":
        """The canonical boxes around quadrilaterals (N, 4, 2), which are kept. Those drawn as a bow tie are untied."""
        from lookdown.geometry.kernels.polygons import untie

        quads = untie(shaped("quads", quads, None, 4, 2))
        return cls(min_area_boxes(quads), labels, scores, difficult, quads)

    @classmethod
    def from_bounds(
        cls,
        xyxy: ArrayLike,
        labels: ArrayLike | None = None,
        scores: ArrayLike | None = None,
        difficult: ArrayLike | None = None,
    ) -> "Boxes":
        """Boxes of angle 0 from two opposite corners (N, 4)."""
        x0, y0, x1, y1 = shaped("xyxy", xyxy, None, 4).T
        xywha = np.stack([(x0 + x1) / 2, (y0 + y1) / 2, abs(x1 - x0), abs(y1 - y0), np.zeros_like(x0)], axis=1)
        return cls(xywha, labels, scores, difficult)

    def __len__(self) -> int:
        return len(self.xywha)

    def __getitem__(self, which: ArrayLike | slice) -> "Boxes":
        """The boxes picked by a mask, indices or a slice. One index gives a container of one box."""
        if isinstance(which, slice):  # a slice of checked fields needs no check, which counts for thousands of images
            part = object.__new__(Boxes)
            vars(part).update({name: None if field is None else field[which] for name, field in vars(self).items()})
            return part
        rows = np.atleast_1d(which) if np.size(which) else slice(0)
        quads = None if self.quads is None else self.quads[rows]
        return Boxes(self.xywha[rows], self.labels[rows], self.scores[rows], self.difficult[rows], quads)

    @property
    def corners(self) -> Floats:
        """(N, 4, 2) corners of the rectangles."""
        return corners(self.xywha)

    @property
    def outlines(self) -> Floats:
        """(N, 4, 2) the quads if there are any, else the corners."""
        return self.corners if self.quads is None else self.quads

    @property
    def bounds(self) -> Floats:
        """(N, 4) x0, y0, x1, y1 of the outlines."""
        points = np.ascontiguousarray(self.outlines.T)  # NumPy is slow to reduce a short inner axis
        return np.stack([*points.min(axis=1), *points.max(axis=1)], axis=1)

    def transformed(self, matrix: ArrayLike) -> "Boxes":
        """The boxes after the affine map of `transform_points`; sheared ones are boxed anew."""
        matrix = shaped("matrix", matrix, 2, 3)
        quads = None if self.quads is None else transform_points(self.quads, matrix)
        return replace(self, xywha=transform_boxes(self.xywha, matrix), quads=quads)

    def upright(self) -> "Boxes":
        """The axis-aligned bounds, as boxes of angle 0."""
        return Boxes.from_bounds(self.bounds, self.labels, self.scores, self.difficult)
