"""How the backbone's features vary over a model's training images: all that a later branch can know of them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.geometry import Floats
from lookdown.model.backbone import Backbone
from lookdown.model.file import GROUND, Model
from lookdown.model.likeness import COARSE, FINE
from lookdown.training.memory import reused_memory
from lookdown.training.sources import Source
from lookdown.training.views import CONTEXT, box_features, object_views, view
from lookdown.training.window import Window

OBJECT_VIEWS, GROUND_VIEWS = 24, 112
"""With 48 in all, what a later branch gained depended on the draw."""
BOXES = 32
"""The most of a view's objects that count, and the number of boxes that are put down in it at random."""
SMALLEST_BOX, OCTAVES = 25, 3
"""The range of their sizes, in model pixels."""
AXES = 128


class Ground(NamedTuple):
    """The mean of D features, and a whitening of them that is of low rank."""

    mean: Tensor
    gains: Tensor
    """(D,): gives each of the two maps the same say."""
    axes: Tensor
    """(AXES, D): the directions in which the ground varies most, each as long as the root of the share to take off."""

    @classmethod
    def of(cls, model: Model) -> "Ground | None":
        names = [GROUND + name for name in cls._fields]
        return cls(*(torch.tensor(model.weights[name]) for name in names)) if names[0] in model.weights else None

    def stored_in(self, model: Model) -> Model:
        arrays = {GROUND + name: value.contiguous().numpy() for name, value in self._asdict().items()}
        return Model(model.spec, model.weights | arrays)

    def flattened(self, vectors: Tensor) -> Tensor:
        """(N, D) vectors, shortened along the axes."""
        return vectors - vectors @ self.axes.T @ self.axes

    def whitened(self, features: Tensor) -> Tensor:
        return self.flattened((features - self.mean) * self.gains)


def describe_ground(backbone: Backbone, views: Iterable[Window], random: np.random.Generator) -> Ground:
    with reused_memory():
        features = torch.cat([box_features(backbone, window, _boxes(window, random)) for window in views])
    maps = features.split([backbone.channels[FINE], backbone.channels[COARSE]], 1)
    gains = torch.cat([(part.var(0).sum() + 1e-12).rsqrt().expand(part.shape[1]) for part in maps])
    variances, axes = torch.linalg.eigh((features * gains).T.cov())
    # Directions that vary less than the average are mostly noise in so few samples, so they are not blown up.
    kept = (1 + variances[-AXES:].clamp(min=0) / variances.mean().clamp(min=1e-12)).rsqrt()
    return Ground(features.mean(0), gains, (axes[:, -AXES:] * (1 - kept).sqrt()).T)


def ground_views(sources: Sequence[Source], random: np.random.Generator) -> Iterator[Window]:
    """Some of each class, then any ground: spread over the images by their area, and no more than covers them."""
    yield from islice(object_views(sources, OBJECT_VIEWS, random), OBJECT_VIEWS)
    ends = np.cumsum([source.ground for source in sources])
    count = min(math.ceil(ends[-1] / CONTEXT**2), GROUND_VIEWS)
    for index in ends.searchsorted((np.arange(count) + 0.5) / count * ends[-1]):
        yield view(sources[index], sources[index].anywhere(random), 0, random)


def _boxes(window: Window, random: np.random.Generator) -> Floats:
    height, width, _ = window.pixels.shape
    centres = random.uniform(0, (width - FINE, height - FINE), (BOXES, 2))
    sides = SMALLEST_BOX * 2 ** random.uniform(0, OCTAVES, (BOXES, 1)) * [1.4, 0.7]
    return np.vstack([window.boxes.xywha[:BOXES], np.column_stack([centres, sides, random.uniform(0, np.pi, BOXES)])])
