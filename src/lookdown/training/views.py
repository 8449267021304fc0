"""Plain windows of the training images, as detection would see them, and the backbone's features in their boxes."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from lookdown.geometry import Floats
from lookdown.model.backbone import Backbone
from lookdown.model.device import autocast
from lookdown.model.grid import to_device
from lookdown.model.likeness import COARSE, FINE, box_means
from lookdown.training.sources import Source
from lookdown.training.window import Window, cut_window

CONTEXT = 320
"""The model pixels that a view is wider than its object. With less, its edges show in the coarse features."""
LONGEST = 1536
ROUNDS = 3
"""The most views of one object, each turned or mirrored at random."""


def object_views(sources: Sequence[Source], per_class: int, random: np.random.Generator) -> Iterator[Window]:
    """Views of each class in turn, so that any first part of them is balanced."""
    labels = np.unique(np.concatenate([source.boxes.labels for source in sources]))
    turns = zip_longest(*(islice(_places(sources, label, random), per_class) for label in labels))
    for source, centre, length in filter(None, chain.from_iterable(turns)):
        yield view(source, centre, length, random)


def _places(
    sources: Sequence[Source], label: int, random: np.random.Generator
) -> Iterator[tuple[Source, Floats, float]]:
    """Each round covers the class's objects once. Near ones share a view."""
    boxes = [source.boxes.xywha[(source.boxes.labels == label) & ~source.boxes.difficult] for source in sources]
    owner, xywha = np.repeat(np.arange(len(sources)), [len(own) for own in boxes]), np.vstack(boxes)
    for _ in range(ROUNDS):
        seen = np.zeros(len(owner), bool)
        for index in random.permutation(len(owner)):
            if not seen[index]:
                source, centre = sources[owner[index]], xywha[index, :2]
                seen |= (owner == owner[index]) & (np.abs(xywha[:, :2] - centre).max(1) * source.zoom < CONTEXT / 2)
                yield source, centre, xywha[index, 2:4].max()


def view(source: Source, centre: Floats, length: float, random: np.random.Generator) -> Window:
    """The ground around an object of this centre and length in the source's pixels, as far as the image goes."""
    turn = random.permutation(np.eye(2)) * random.choice([-1, 1], 2)
    size, linear = np.array(source.size), source.zoom * turn
    sides = 32 * np.ceil(np.minimum(size * source.zoom, min(length * source.zoom + CONTEXT, LONGEST)) / 32)
    half = np.minimum(sides / source.zoom, size) / 2
    sides = np.abs(turn) @ sides
    matrix = np.column_stack([linear, np.rint(sides / 2 - linear @ centre.clip(half, size - half))])
    never_round = np.zeros(source.boxes.labels.max(initial=0) + 1, bool)
    return cut_window(source, matrix, int(sides[0]), int(sides[1]), never_round)


@torch.no_grad()
def box_features(backbone: Backbone, window: Window, boxes: Floats) -> Tensor:
    """(N, D) on the host: what `Likeness` projects, for (N, 5) boxes in the window."""
    pixels = torch.from_numpy(window.pixels)[None].to(backbone.mean.device)
    with autocast(pixels.device), torch.backends.cudnn.flags(enabled=False):  # it would plan anew for each size
        maps = backbone.eval()(pixels)
    level = torch.cat([maps[FINE], interpolate(maps[COARSE], scale_factor=2.0)], 1).float()
    return box_means(level, to_device(np.zeros(len(boxes), np.int64), level), to_device(boxes, level)).cpu()
