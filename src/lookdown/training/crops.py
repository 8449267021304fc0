"""Batches of training crops. A batch depends on the seed, the step, the rank and the places to revisit alone.

Aerial images are mostly background. A crop is therefore a mosaic of small windows, most of them around an object,
which shows the network several times more objects for the same arithmetic.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookdown.geometry import Boxes
from lookdown.model.targets import IGNORE_STRIDE, Targets
from lookdown.training.cache import Turns
from lookdown.training.colour import jitter
from lookdown.training.odds import object_odds
from lookdown.training.recipe import Cropping
from lookdown.training.revisits import Cell, Place
from lookdown.training.sources import Source
from lookdown.training.window import Window, cut_window

SMALLEST_CELL = 48
SMALL_OBJECT = 32
"""From this length on, the ground shown around an object grows with the root of it."""
STRANGE_OCTAVES = -1.2, 0.5
STRANGE_COLOURS = 0.3
"""The share of the windows without any object that have their bands shuffled, in a recipe with `strange`."""


@dataclass(frozen=True)
class Batch:
    pixels: NDArray[np.uint8]
    """(B, H, W, bands)."""
    targets: Targets
    cells: list[Cell]


class Order(NamedTuple):
    """Which batch is wanted."""

    step: int
    revisits: Sequence[Place] = ()


class _Pose(NamedTuple):
    """Where a window looks, and how it turns what it sees."""

    source: Source
    linear: NDArray[np.float64]
    centre: NDArray[np.float64]
    extent: NDArray[np.float64]
    """The width and height of the object at the centre, in the window; zero for background."""


class Crops:
    def __init__(self, sources: Sequence[Source], classes: int, recipe: Cropping, seed: int, rank: int = 0) -> None:
        self.sources, self.recipe, self.seed, self.rank = sources, recipe, seed, rank
        self.by_path = {source.path: index for index, source in enumerate(sources)}
        everything = Boxes.concatenate([source.boxes for source in sources])
        self.first_object = np.cumsum([0, *(len(source.boxes) for source in sources)])
        weights = object_odds(sources, recipe.mosaic, recipe.variety)
        self.weights, self.resident = (weights, np.sqrt([source.ground for source in sources])), Turns(sources)
        self.object_odds, self.ground_odds = map(np.cumsum, self.weights)
        upright, self.is_round = _habits(everything, classes)
        # Upright boxes around long objects say nothing of the angle, so their images take quarter turns only.
        self.turns = [not (upright & ~self.is_round)[source.boxes.labels].any() for source in sources]

    def __getitem__(self, order: Order | int) -> Batch:
        step, places = order if isinstance(order, Order) else Order(order)
        revisits = [place for place in places if place.path in self.by_path]
        random, size = np.random.default_rng([self.seed, step, self.rank]), self.recipe.size
        if self.resident.any:
            factor = self.resident.weights(step)
            self.object_odds = np.cumsum(self.weights[0] * factor.repeat(np.diff(self.first_object)))
            self.ground_odds = np.cumsum(self.weights[1] * factor)
            revisits = [place for place in revisits if factor[self.by_path[place.path]]]
        pixels = np.empty((self.recipe.batch, size, size, len(self.sources[0].band_names)), np.uint8)
        ignore = np.empty((self.recipe.batch, size // IGNORE_STRIDE, size // IGNORE_STRIDE), bool)
        boxes, images, peaks, cells = [], [], [], []
        for image in range(self.recipe.batch):
            for (x, y, width, height), source, matrix in self._fill(0, 0, size, size, revisits, random):
                cells.append(Cell(image, (x, y, x + width, y + height), source.path, matrix))
                window = cut_window(source, matrix, width, height, self.is_round)
                pixels[image, y : y + height, x : x + width] = self._recoloured(window, random)
                top, left = y // IGNORE_STRIDE, x // IGNORE_STRIDE
                ignore[image, top : top + height // IGNORE_STRIDE, left : left + width // IGNORE_STRIDE] = window.ignore
                boxes.append(Boxes(window.boxes.xywha + np.array([x, y, 0, 0, 0]), window.boxes.labels))
                images.append(np.full(len(window.boxes), image))
                peaks.append(window.peaks + np.array([x, y]))
        targets = Targets(Boxes.concatenate(boxes), np.concatenate(images), np.concatenate(peaks, dtype="f"), ignore)
        return Batch(pixels, targets, cells)

    def _recoloured(self, window: Window, random: np.random.Generator) -> NDArray[np.uint8]:
        pixels = window.pixels
        if self.recipe.strange and not len(window.boxes) and random.random() < STRANGE_COLOURS:
            pixels = jitter(pixels.take(random.permutation(pixels.shape[2]), 2), 0.5, random)
        return jitter(pixels, self.recipe.colour, random)

    def _fill(
        self, x: int, y: int, width: int, height: int, revisits: list[Place], random: np.random.Generator
    ) -> Iterator[tuple[tuple[int, int, int, int], Source, NDArray[np.float64]]]:
        """Put a window in the corner of a rectangle, then fill the two rectangles that remain."""
        room = np.array([width, height])
        pose = self._pose(room, revisits, random)
        cell = room
        if self.recipe.mosaic:
            context = np.exp(random.uniform(*np.log(self.recipe.context)) + random.uniform(-0.3, 0.3, 2))
            # Only the water around them tells a bridge from a road, or a harbor from a car park.
            context *= np.sqrt(max(pose.extent.max() / SMALL_OBJECT, 1) if pose.extent.any() else 2)
            wanted = pose.extent * 1.15 + context if pose.extent.any() else context + 2 * SMALLEST_CELL
            cell = np.maximum(np.ceil(wanted / 8).astype(int) * 8, SMALLEST_CELL)
            cell = np.where(room - cell < SMALLEST_CELL, room, cell)
        slack = np.maximum(cell - pose.extent, 0) * pose.extent.any()
        place = cell / 2 + slack * random.uniform(-0.45, 0.45, 2)
        if not self.recipe.mosaic:  # like the papers' tiles, the window stays within its image
            size = np.array(pose.source.size)
            middle = cell / 2 - pose.linear @ (size / 2 - pose.centre)
            spare = np.abs(np.abs(pose.linear) @ size - cell) / 2
            place = np.clip(place, middle - spare, middle + spare)
        matrix = np.column_stack([pose.linear, place - pose.linear @ pose.centre])
        across, down = map(int, cell)
        yield (x, y, across, down), pose.source, matrix
        # The cut runs so that the larger remainder stays whole.
        wide = width - across > height - down
        if across < width:
            yield from self._fill(x + across, y, width - across, height if wide else down, revisits, random)
        if down < height:
            yield from self._fill(x, y + down, across if wide else width, height - down, revisits, random)

    def _pose(self, room: NDArray[np.int64], revisits: list[Place], random: np.random.Generator) -> _Pose:
        """A view of an object that fits the room; else, and now and then anyway, of a false alarm or any ground."""
        for _ in range(6 if self.object_odds[-1:].any() and random.random() >= self.recipe.background else 0):
            drawn = _draw(self.object_odds, random)
            image = int(np.searchsorted(self.first_object, drawn, "right")) - 1
            source, linear = self.sources[image], self._turn(image, random)
            cx, cy, width, height, angle = source.boxes.xywha[drawn - self.first_object[image]]
            axes = linear @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
            extent = np.abs(axes) @ (width, height)
            if (extent <= room).all():
                return _Pose(source, linear, np.array([cx, cy]), extent)
        for place in revisits:
            if place.length <= room.min():
                revisits.remove(place)
                image = self.by_path[place.path]
                linear = self._turn(image, random)
                linear *= place.zoom / np.hypot(*linear[0])
                return _Pose(self.sources[image], linear, np.array([place.x, place.y]), np.full(2, 0.8 * place.length))
        image = _draw(self.ground_odds, random)
        source, linear = self.sources[image], self._turn(image, random)
        if self.recipe.strange:
            linear = linear * 2 ** random.uniform(*STRANGE_OCTAVES)
        return _Pose(source, linear, source.anywhere(random), np.zeros(2))

    def _turn(self, image: int, random: np.random.Generator) -> NDArray[np.float64]:
        free, steps = self.recipe.rotate and self.turns[image], self.recipe.turns
        quarters = random.uniform(0, 4) if free else random.integers(steps) * 4 / steps
        cos, sin = np.cos(quarters * np.pi / 2), np.sin(quarters * np.pi / 2)
        zoom = self.sources[image].zoom * self.recipe.zoom ** random.uniform(-1, 1)
        return np.asarray(zoom * np.array([[cos, -sin], [sin, cos]]) * (random.choice([-1, 1]), 1))


def _draw(cumulative: NDArray[np.float64], random: np.random.Generator) -> int:
    return int(np.searchsorted(cumulative, random.random() * cumulative[-1], "right"))


def _habits(boxes: Boxes, classes: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Per class: whether its boxes are always drawn upright, and whether they are also square, as for trees."""
    counts = np.maximum(np.bincount(boxes.labels, minlength=classes), 1)
    sides = boxes.xywha[:, 2:4]
    # Boxes drawn upright in another map projection all lean by the same few degrees.
    lean = (boxes.xywha[:, 4] + np.pi / 4) % (np.pi / 2) - np.pi / 4
    usual = np.array([np.median(lean[boxes.labels == label].tolist() or [0]) for label in range(classes)])
    alike = np.bincount(boxes.labels, np.abs(lean - usual[boxes.labels]) < 0.01, classes) / counts >= 0.9
    upright = alike & (np.abs(usual) < 0.07)
    square = np.bincount(boxes.labels, sides.max(1) < 1.3 * sides.min(1), classes) / counts >= 0.8
    return upright, upright & square
