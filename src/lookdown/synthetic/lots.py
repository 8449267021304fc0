"""Ways to use a rectangle of land around a pen's origin. Buildings, pools and round trees are unlabelled lookalikes."""

import math

import numpy as np

from lookdown.synthetic.canvas import CIRCLE, Colour, Pen
from lookdown.synthetic.objects import airplane, storage_tank, tennis_courts, vehicle

GRASS, ASPHALT, CONCRETE, YELLOW = (104, 122, 76), (88, 90, 94), (158, 156, 150), (206, 176, 84)
CROPS = ((92, 118, 64), (122, 138, 78), (176, 160, 108), (140, 116, 88), (76, 102, 62), (154, 152, 96))
LEAVES = ((52, 78, 46), (62, 88, 48), (46, 70, 48), (76, 94, 50))
TILES = ((168, 100, 76), (150, 88, 70), (112, 112, 116), (178, 124, 96), (170, 166, 160))
SHEETING = ((190, 194, 198), (132, 148, 166), (168, 166, 158), (206, 204, 196))


def tree(pen: Pen, at: complex, radius: float) -> None:
    if pen.at(at).near(20):
        crown, leaves = CIRCLE[::3] * pen.rng.uniform(0.8, 1.15, 11) * radius, pen.tint(*LEAVES, spread=0.15)
        pen.fill(at + crown, leaves * 0.85, 24, height=1.1 * radius, aloft=True)
        pen.fill(at + 0.66 * crown + 0.24 * radius * pen.sun, leaves * 1.2, 24)


def hedge(pen: Pen, start: complex, end: complex, density: float) -> None:
    for share in pen.rng.random(round(abs(end - start) * density)):
        tree(pen, start + share * (end - start) + complex(*pen.rng.normal(0, 1.2, 2)), pen.rng.uniform(3.5, 7.5))


def building(pen: Pen, length: float, width: float, roof: Colour, height: float) -> None:
    """A ridged roof, lighter on the sun's side."""
    slope = 0.16 * pen.sun.imag + math.copysign(0.03, pen.sun.imag)
    pen.rect(0, length, width, np.multiply(roof, 1 - slope), 5, height)
    pen.rect(0.25j * width, length, width / 2, np.multiply(roof, 1 + slope), 5)


def shed(pen: Pen, length: float, width: float) -> None:
    roof = pen.tint(*SHEETING)
    building(pen, length, width, roof * 0.92, 10)
    for x in np.arange(9, length - 6, 11) - length / 2:
        for y in (-0.25j, 0.25j):
            pen.rect(x + y * width, 2, 0.24 * width, roof * 0.72)


def field(pen: Pen, length: float, width: float) -> None:
    if length > 130 and pen.rng.random() < 0.45:
        for side in (-1, 1):
            field(pen.at(side * length / 4, math.pi / 2), width, length / 2)
        return
    crop = pen.tint(*CROPS)
    pen.rect(0, length - 3, width - 3, crop, 7)
    furrow = crop * pen.rng.uniform(0.86, 0.96)
    for y in np.arange(7, width - 6, pen.rng.uniform(4, 11)) - width / 2:
        pen.line(1j * y - length / 2 + 7, 1j * y + length / 2 - 7, furrow, 1, rough=9)
    corner = complex(length, width) / 2
    hedge(pen, -corner, corner.conjugate(), pen.pick((0, 0.03, 0.16)))
    hedge(pen, corner, corner.conjugate(), pen.pick((0, 0.03, 0.16)))


def wood(pen: Pen, length: float, width: float) -> None:
    pen.rect(0, length - 10, width - 10, (58, 78, 50), 20)
    for x, y in pen.rng.uniform(-0.48, 0.48, (int(length * width / 130), 2)):
        tree(pen, complex(x * length, y * width), pen.rng.uniform(5, 10))


def houses(pen: Pen, length: float, width: float) -> None:
    """Two rows of houses, back to back across their gardens."""
    count = round(length / 42)
    for side in (pen, pen.at(0, math.pi)):
        for x in (np.arange(count) - (count - 1) / 2) * length / count:
            side.rect(x + 0.25j * width, length / count - 2, width / 2 - 2, pen.tint(GRASS, CROPS[1], spread=0.12), 12)
            home = side.at(x + 1j * (width / 2 - pen.rng.uniform(24, 32)), pen.rng.normal(0, 0.03))
            roof = pen.tint(*TILES)
            home.rect(pen.pick((-10, 10)) + 13j, 7, 22, CONCRETE, 6)
            if pen.rng.random() < 0.3:
                home.rect(-24j, 17, 11, (200, 194, 180))
                home.rect(-24j, 12, 6, (84, 170, 190))
            if pen.rng.random() < 0.6:
                building(home.at(pen.pick((-7, 7)) - 8j, math.pi / 2), 18, 12, roof, 5)
            building(home, pen.rng.uniform(25, 34), pen.rng.uniform(16, 21), roof, 7)
    hedge(pen, 8 - length / 2, length / 2 - 8, 0.12)
    hedge(pen, complex(8 - length / 2, 12), complex(length / 2 - 8, 12), 0.04)


def club(pen: Pen, length: float, width: float) -> None:
    """Groups of tennis courts among trees."""
    pen.rect(0, length, width, pen.tint(GRASS), 11)
    for x in (-0.25, 0.25):
        across, size = pen.rng.random() < 0.4, pen.rng.uniform(46, 54)
        if across:
            for y in (-0.24j, 0.24j):
                tennis_courts(pen.at(x * length + y * width, pen.rng.uniform(-0.3, 0.3)), size, 1)
        else:
            tennis_courts(pen.at(x * length, pen.rng.uniform(-0.1, 0.1)), size, int(pen.rng.integers(3, 5)))
    corner = complex(length - 8, width - 6) / 2
    for side in (1, -1):
        hedge(pen, side * corner, -side * corner.conjugate(), 0.08)


def depot(pen: Pen, length: float, width: float) -> None:
    """A warehouse with a row of slanted bays."""
    pen = pen.at(0, pen.pick((0, math.pi)))
    pen.rect(0, length - 8, width - 8, pen.tint((112, 112, 112)), 8)
    shed(pen.at(-0.22j * width), length * pen.rng.uniform(0.6, 0.82), width * pen.rng.uniform(0.3, 0.4))
    slant = pen.rng.uniform(0.9, 2.2)
    for x in np.arange(30, length - 24, 19) - length / 2:
        bay = pen.at(x + 0.26j * width, slant)
        for side in (-9.5j, 9.5j):
            bay.line(side * math.sin(slant) - 16, side * math.sin(slant) + 16, (176, 176, 172), 0.2)
        if pen.rng.random() < 0.65:
            vehicle(bay.at(pen.rng.normal(0, 1.5), pen.rng.normal(0, 0.03) + pen.pick((0, math.pi))))


def tank_farm(pen: Pen, length: float, width: float) -> None:
    pen.rect(0, length - 8, width - 8, (176, 170, 156), 6, height=2)
    pen.rect(0, length - 13, width - 13, pen.tint((146, 136, 118), (132, 128, 120)), 11)
    columns, rows = pen.pick(((3, 2), (3, 3), (4, 3)))
    dx, dy = (length - 20) / columns, (width - 20) / rows
    for y in (np.arange(rows) - (rows - 1) / 2) * dy:
        pen.line(1j * y - length / 2 + 8, 1j * y + length / 2 - 8, (96, 92, 88), 1.2)
        for x in (np.arange(columns) - (columns - 1) / 2) * dx:
            if pen.rng.random() < 0.88:
                storage_tank(pen.at(complex(x, y)), max(26, min(dx, dy) * pen.rng.uniform(0.66, 0.86)))


def apron(pen: Pen, length: float, width: float) -> None:
    """Two rows of stands on concrete slabs, either side of a taxi lane."""
    pen.rect(0, length, width, np.multiply(CONCRETE, 0.82))
    for x in np.arange(0, length - 1, length / 8) - length * 7 / 16:
        for y in np.arange(0, width - 1, width / 8) - width * 7 / 16:
            pen.rect(complex(x, y), length / 8 - 0.8, width / 8 - 0.8, pen.tint(CONCRETE, spread=0.025) * 0.9, 5)
    pen.line(-length / 2, length / 2, YELLOW, 0.6)
    for x in (-0.25, 0.25):
        for side in (-1, 1):
            stand = complex(x * length, side * 0.27 * width)
            pen.line(stand.real, stand + 30j * side, YELLOW, 0.3)
            if pen.rng.random() < 0.85:
                heading = side * math.pi / 2 + pen.rng.normal(0, pen.pick((0.05, 0.4, 2)))
                airplane(pen.at(stand + complex(*pen.rng.uniform(-3, 3, 2)), heading), pen.rng.uniform(50, 86))
