"""The labelled objects. Each is drawn around its pen's origin, heading along x, and fills its box."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookdown.synthetic.canvas import CIRCLE, Pen

OLD_CLASSES = ("airplane", "ship", "storage-tank")
NEW_CLASSES = ("tennis-court", "vehicle")
CLASSES = OLD_CLASSES + NEW_CLASSES

WHITE, GLASS = (236, 236, 232), (38, 46, 56)
PAINTS = ((176, 52, 44), (44, 84, 150), (214, 160, 48), (52, 120, 104), (206, 104, 44))
COURT_MARGIN = 5


def _mirrored(side: ArrayLike) -> NDArray[np.complex128]:
    """The outline of which `side` is one half."""
    half = np.asarray(side, complex)
    return np.append(half, half[::-1].conj())


def airplane(pen: Pen, length: float) -> None:
    span = pen.rng.uniform(0.86, 0.98) * length
    if not pen.label("airplane", length, span):
        return
    tip, sweep = 0.5j * span / length, pen.rng.uniform(0.1, 0.2)
    metal, livery = pen.tint((204, 208, 212), (226, 226, 226)), pen.tint(*PAINTS)
    for engine in (0.16j, -0.16j, *((0.3j - 0.08, -0.3j - 0.08) if length > 78 else ())):
        pen.rect((0.11 + engine) * length, 0.1 * length, 0.042 * length, livery if length > 70 else metal, height=2)
    wing = [0.16, tip - sweep, tip - sweep - 0.045, 0.15j - 0.06, -0.06]
    for side in (wing, [-0.35, 0.18j - 0.46, 0.18j - 0.5, -0.46]):
        pen.fill(_mirrored(side) * length, metal, height=0.1 * length, aloft=True)
    body = _mirrored([0.5, 0.48 + 0.024j, 0.43 + 0.044j, 0.36 + 0.052j, -0.25 + 0.052j, -0.49 + 0.012j]) * length
    pen.fill(body, np.multiply(WHITE, 0.86), height=0.08 * length, aloft=True)
    pen.fill(body.real * 0.98 + 1j * (0.6 * body.imag + 0.015 * length * pen.sun.imag), (246, 246, 244))
    pen.fill(_mirrored([-0.28, -0.36 + 0.018j, -0.49 + 0.01j]) * length, livery)
    pen.rect(0.435 * length, 0.012 * length, 0.05 * length, GLASS)


def ship(pen: Pen, length: float, *, moving: bool = False) -> None:
    beam = length * pen.rng.uniform(0.2, 0.27)
    if not pen.label("ship", length, beam):
        return
    if moving:
        _wake(pen, length, beam)
    shape = _mirrored([0.5, 0.44 + 0.2j, 0.35 + 0.39j, 0.22 + 0.5j, -0.42 + 0.5j, -0.5 + 0.38j])
    cargo = length > 62
    hull = pen.tint((70, 76, 88), (190, 190, 186), (150, 60, 48)) if cargo else pen.tint(WHITE)
    pen.fill(shape.real * length + 1j * shape.imag * beam, hull, height=4)
    deck = pen.tint((150, 78, 62), (84, 122, 106), (140, 142, 142)) if cargo else pen.tint((196, 170, 130), WHITE)
    pen.fill(shape.real * (length - 4) + 1j * shape.imag * (beam - 3), deck, 6)
    if cargo:
        boxed = pen.rng.random() < 0.6
        for x in np.linspace(-0.18, 0.24, 4) * length:
            for y in (-0.18j * beam, 0.18j * beam):
                pen.rect(x + y, 0.115 * length, 0.3 * beam, pen.tint(*PAINTS, WHITE) if boxed else deck * 1.25, 4, 1.5)
    middle, size = (-0.35 * length, 0.13 * length) if cargo else (-0.05 * length, 0.42 * length)
    pen.rect(middle, size, (0.82 if cargo else 0.62) * beam, WHITE, height=4)
    pen.rect(middle + 0.36 * size, 1.2, 0.55 * beam, GLASS)
    pen.rect(middle - 0.15 * size, 0.3 * size, 0.3 * beam, pen.tint((170, 176, 182), PAINTS[1]), height=1.5)


def _wake(pen: Pen, length: float, beam: float) -> None:
    """Two spreading bow waves and a churned trail, which fade astern."""
    reach, bend = length * pen.rng.uniform(1.6, 3), pen.rng.uniform(-0.12, 0.12)
    for start in np.linspace(1, 0, 24, endpoint=False) - 1 / 24:
        t = np.array([start, start + 1 / 24])
        track = 0.42 * length - reach * t * (1 + 1j * bend * t)
        for side in (1j, -1j):
            crest = track + side * (0.3 * beam + 0.2 * reach * t + pen.rng.normal(0, 0.4))
            pen.foam([*crest, *(crest + side * (1 + 2 * t))[::-1]], 0.5 * (1 - start) ** 3)
        trail = track - 0.85 * length
        for share, strength in ((0.42, 0.3), (0.2, 0.7)):
            half = 1j * share * beam * (1 + t)
            pen.foam([*(trail - half), *(trail + half)[::-1]], strength * (1 - start) ** 2.2)


def storage_tank(pen: Pen, diameter: float) -> None:
    pen = Pen(pen.canvas, pen.origin, 1)  # a circle has no heading, so its box is upright
    if not pen.label("storage-tank", diameter, diameter):
        return
    radius, paint = diameter / 2, pen.tint(WHITE, WHITE, (206, 206, 200), (196, 186, 168), spread=0.04)
    pen.disc(0, radius, paint, height=0.3 * diameter)
    if pen.rng.random() < 0.35:  # a floating roof, sunk below the rim that shades it
        pen.disc(0, radius - 1.6, paint * 0.42)
        pen.disc(-1.3 * pen.sun, radius - 2.9, paint * pen.rng.uniform(0.68, 0.85), 9)
    else:
        for first, second in zip(CIRCLE, np.roll(CIRCLE, 1), strict=True):
            lit = 0.92 + 0.09 * (first / pen.sun).real
            pen.fill([0, first * (radius - 1.2), second * (radius - 1.2)], paint * lit)
    pen.line(0, pen.pick(CIRCLE.tolist()) * (radius - 1), paint * 0.66, 0.6)
    pen.disc(0, 1.2, paint * 0.55)


def tennis_courts(pen: Pen, length: float, count: int) -> None:
    """Courts side by side within one fence. A court's box is its outer lines."""
    width = length * 0.46
    surround, surface = pen.pick(
        [((78, 124, 92), (62, 98, 158)), ((156, 88, 70), (70, 126, 90)), ((178, 104, 70), (188, 108, 70))]
    )
    pitch = width + 2 * COURT_MARGIN
    pen.rect(0, length + 4 * COURT_MARGIN, count * pitch + 4, pen.tint(surround), 4, height=1.2)
    for row in range(count):
        court = pen.at(1j * pitch * (row - (count - 1) / 2))
        if court.label("tennis-court", length, width):
            court.rect(0, length, width, WHITE)
            court.rect(0, length - 2, width - 2, court.tint(surface, spread=0.03))
            service, singles = 0.27 * length, 0.36j * width
            court.line(-service, service, WHITE, 0.1)
            for side in (1, -1):
                court.line(side * singles - length / 2, side * singles + length / 2, WHITE, 0.1)
                court.line(side * service - singles, side * service + singles, WHITE, 0.1)
            court.line(-0.54j * width, 0.54j * width, GLASS, 0.2)


def vehicle(pen: Pen) -> None:
    """A bus or a lorry."""
    length, width = pen.rng.uniform(24, 32), pen.rng.uniform(8, 9.5)
    if not pen.label("vehicle", length, width):
        return
    paint = pen.tint(*PAINTS, WHITE)
    if pen.rng.random() < 0.4:
        pen.rect(0, length, width, paint, height=4)
        pen.rect(-1, length - 7, width - 3.5, pen.tint(paint * 1.1, WHITE))
        for x in (-0.25, 0.1):
            pen.rect(x * length, 3, 2.5, (150, 154, 158))
    else:
        pen.rect(length / 2 - 3.2, 6.4, width - 1, paint, height=3.5)
        pen.rect(-3.8, length - 7.6, width, pen.tint(WHITE, WHITE, (196, 200, 204), paint), height=4.5)
    pen.rect(length / 2 - 1.9, 1, width - 2.5, GLASS)
