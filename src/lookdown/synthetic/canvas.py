"""Flat shapes in, a photograph-like picture out. Points are complex numbers, x + iy, in the picture's pixels."""

import cmath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookdown.geometry import corners

Colour = Sequence[float] | NDArray[np.float64]
_Choice = TypeVar("_Choice")

FINE = 2
"""Shapes are drawn this many times too large, and shrunk to smooth their edges."""
SHADOW, DAYLIGHT, FOAM = 0, 128, 255
SQUARE = np.array([-0.5 - 0.5j, 0.5 - 0.5j, 0.5 + 0.5j, -0.5 + 0.5j])
CIRCLE = np.exp(2j * np.pi * np.arange(32) / 32)


class Canvas:
    """The planes that are drawn on, and the labels of what was drawn."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size, self.rng = size, rng
        self.colour = np.zeros((size * FINE, size * FINE, 3), np.uint8)
        self.surface = np.zeros((size * FINE, size * FINE, 2), np.uint8)  # how rough, and how rippled
        self.light = np.full((size * FINE, size * FINE), DAYLIGHT, np.uint8)
        self.shadow = cmath.rect(rng.uniform(0.75, 1), rng.uniform(-2.6, -0.5))  # cast by a height of one pixel
        self.labels: list[tuple[str, tuple[float, ...]]] = []

    def paint(self, plane: NDArray[np.uint8], points: NDArray[Any], value: Colour, *, hull: bool = False) -> None:
        vertices = ((points * FINE - (0.5 + 0.5j)) * 16).view(float).reshape(-1, 2).astype(np.int32)
        cv2.fillPoly(plane, [cv2.convexHull(vertices) if hull else vertices], tuple(value), shift=4)

    def noise(self, *grains: tuple[int, float], stretch: int = 1) -> NDArray[Any]:
        """A sum of smooth noises, each given as (size of its grain, strength), from coarse to fine."""
        total: NDArray[Any] = np.zeros((1, 1), np.float32)
        for grain, strength in grains:
            layer = self.rng.standard_normal((self.size // grain + 2, self.size // (grain * stretch) + 2), np.float32)
            total = strength * layer + cv2.resize(total, layer.shape[::-1], interpolation=cv2.INTER_CUBIC)
        return cv2.resize(total, (self.size, self.size), interpolation=cv2.INTER_CUBIC)

    def develop(self) -> NDArray[np.uint8]:
        """The picture (size, size, 3): textured, lit, a little soft and noisy."""
        colour, surface, light = (
            cv2.resize(plane, (self.size, self.size), interpolation=cv2.INTER_AREA)
            for plane in (self.colour, self.surface, self.light)
        )
        rough, rippled = (plane / np.float32(100) for plane in cv2.split(surface))
        mottle = self.noise((90, 0.3), (30, 0.3), (9, 0.3), (4, 0.4), (2, 0.5))
        dryness = self.noise((200, 0.3), (60, 0.25), (14, 0.15)) * rough
        ripples = self.noise((120, 0.25), (7, 0.35), (3, 0.5), (2, 0.5), stretch=3)
        grain = self.noise((1, 1.7))
        gain = 1 + rough * mottle + rippled * ripples
        light = (cv2.GaussianBlur(light, (0, 0), 0.8) - np.float32(DAYLIGHT)) / DAYLIGHT
        shade, foam = light.clip(max=0), (light.clip(min=0) * (0.9 + 0.45 * mottle)).clip(0, 1)
        bands = []
        for band, dry, dark in zip(cv2.split(colour), (0.6, 0.1, -0.1), (0.62, 0.57, 0.46), strict=True):
            lit = band * (gain + dry * dryness) * (1 + dark * shade)
            lit += (238 - lit) * foam
            bands.append((cv2.GaussianBlur(lit, (3, 3), 0.45) + grain).clip(1, 255).astype(np.uint8))
        return np.dstack(bands)


@dataclass(frozen=True)
class Pen:
    """Draws in a frame of its own, which is shifted and turned against the picture."""

    canvas: Canvas
    origin: complex
    turn: complex

    @property
    def rng(self) -> np.random.Generator:
        return self.canvas.rng

    @property
    def sun(self) -> complex:
        """The direction of the sun, in this frame."""
        return -self.canvas.shadow / abs(self.canvas.shadow) / self.turn

    def at(self, point: complex, angle: float = 0) -> "Pen":
        return Pen(self.canvas, self.origin + point * self.turn, self.turn * cmath.rect(1, angle))

    def pick(self, choices: Sequence[_Choice]) -> _Choice:
        return choices[int(self.rng.integers(len(choices)))]

    def tint(self, *colours: Colour, spread: float = 0.06) -> NDArray[np.float64]:
        """One of the colours, a little lighter or darker."""
        return np.multiply(self.pick(colours), self.rng.uniform(1 - spread, 1 + spread))

    def near(self, reach: float) -> bool:
        """Whether the origin is within `reach` of the picture."""
        return all(-reach < value < self.canvas.size + reach for value in (self.origin.real, self.origin.imag))

    def label(self, name: str, length: float, width: float) -> bool:
        """Label an object about to be drawn at the origin. False, and no label, if the picture's edge would cut it."""
        box = self.origin.real, self.origin.imag, length, width, cmath.phase(self.turn)
        whole = bool(abs(corners([box]) - self.canvas.size / 2).max() < self.canvas.size / 2 - 2)
        if whole:
            self.canvas.labels.append((name, box))
        return whole

    def fill(
        self, points: ArrayLike, colour: Colour, rough: int = 3, height: float = 0, *, aloft: bool = False
    ) -> None:
        """A polygon. With a `height` it casts a shadow: from the ground up, or only of itself if it is `aloft`."""
        canvas, outline = self.canvas, self._placed(points)
        if height:
            cast = outline + canvas.shadow * height
            canvas.paint(canvas.light, cast if aloft else np.append(outline, cast), [SHADOW], hull=not aloft)
            canvas.paint(canvas.light, outline, [DAYLIGHT])
        canvas.paint(canvas.colour, outline, colour)
        canvas.paint(canvas.surface, outline, [rough, 0])

    def rect(self, at: complex, length: float, width: float, colour: Colour, rough: int = 3, height: float = 0) -> None:
        self.fill(at + SQUARE.real * length + 1j * SQUARE.imag * width, colour, rough, height)

    def disc(self, at: complex, radius: float, colour: Colour, rough: int = 3, height: float = 0) -> None:
        self.fill(at + CIRCLE * radius, colour, rough, height)

    def line(self, start: complex, end: complex, colour: Colour, width: float = 0.3, rough: int = 3) -> None:
        side = 0.5j * width * (end - start) / abs(end - start)
        self.fill([start - side, end - side, end + side, start + side], colour, rough)

    def foam(self, points: ArrayLike, strength: float) -> None:
        self.canvas.paint(self.canvas.light, self._placed(points), [DAYLIGHT + strength * (FOAM - DAYLIGHT)])

    def scatter(self, length: float, width: float, radii: ArrayLike) -> list[tuple[complex, float]]:
        """Places for as many of the circles as fit, apart from each other, in a rectangle around the origin."""
        placed: list[tuple[complex, float]] = []
        for radius in np.ravel(radii).tolist():
            for x, y in self.rng.uniform(-1, 1, (12, 2)).tolist():
                at = complex(x * (length / 2 - radius), y * (width / 2 - radius))
                if all(abs(at - other) > radius + room for other, room in placed):
                    placed.append((at, radius))
                    break
        return placed

    def _placed(self, points: ArrayLike) -> NDArray[np.complex128]:
        return np.asarray(np.multiply(points, self.turn) + self.origin, complex)
