"""The plan of a scene. Down its frame lie fields, an airfield, a town, a port and the sea; the whole is turned."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from lookdown.synthetic import lots
from lookdown.synthetic.canvas import FINE, Pen
from lookdown.synthetic.lots import ASPHALT, CONCRETE, GRASS, YELLOW
from lookdown.synthetic.objects import WHITE, airplane, ship, vehicle

LOT, ROW, ROAD = 216, 186, 26
"""The grid of streets, and their width, in pixels."""
APRON, AIRFIELD = 230, 410
SHORE = {
    -75: GRASS,
    -40: (138, 140, 96),
    -24: (204, 190, 152),
    -3: (186, 174, 140),
    0: (214, 222, 212),
    5: (116, 162, 150),
    45: (62, 124, 128),
    150: (36, 86, 106),
    420: (26, 60, 86),
}
"""The ground's colour by its distance out to sea."""


def draw_plan(pen: Pen) -> None:
    """Fill the canvas. The pen's origin is the middle of the quay, and its y points out to sea."""
    size = pen.canvas.size
    columns, rows = 2 * max(2, round(size * 0.4 / LOT)), max(2, round(size * 0.36 / ROW))
    port = (columns - 2) * LOT
    _coast(pen, port)
    _countryside(pen, columns, rows)
    _airfield(pen.at(-1j * (rows * ROW + ROAD / 2)), columns)
    pen.rect(-0.5j * rows * ROW, columns * LOT, rows * ROW, GRASS, 12)
    _town(pen, columns, rows)
    _port(pen, port)


def _coast(pen: Pen, port: float) -> None:
    """Grass, beach and water. The beach runs into the ends of the quay."""
    canvas, step = pen.canvas, 2
    pixels = np.arange(step / 2, canvas.size, step, dtype=np.float32)
    place = (pixels + 1j * pixels[:, None] - pen.origin) / pen.turn
    wild = np.clip((abs(place.real) - port / 2) / 260, 0, 1)
    wobble = canvas.noise((260, 22), (70, 7), (20, 1.6))[::step, ::step][: len(pixels), : len(pixels)]
    basin = np.clip((port / 2 + 30 - abs(place.real)) / 150, 0, 1) * (place.imag > 0)
    out = place.imag - wild * (120 + wobble) + wobble * 0.3 - 20 + 130 * basin * basin * (3 - 2 * basin)
    distances = np.arange(-100, 500)
    steps: NDArray[np.intp] = np.clip(out - distances[0], 0, len(distances) - 1).astype(int)
    colours = [np.interp(distances, list(SHORE), band) for band in zip(*SHORE.values(), strict=True)]
    surfaces = [np.interp(distances, [-50, -20, 0, 10], values) for values in ((13, 5, 4, 0), (0, 0, 2, 7))]
    for plane, table in ((canvas.colour, colours), (canvas.surface, surfaces)):
        cv2.resize(np.transpose(table).astype(np.uint8).take(steps, axis=0), (canvas.size * FINE,) * 2, plane)


def _countryside(pen: Pen, columns: int, rows: int) -> None:
    reach = pen.canvas.size // ROW + 2
    for row in range(reach):
        # The row beside the town's last is as deep as the airfield, so that the grid goes on behind it.
        depth = AIRFIELD / 2 if row in (rows, rows + 1) else ROW
        y = (row + 0.5) * ROW + (AIRFIELD / 2 - ROW) * np.clip(row + 0.5 - rows, 0, 2)
        for column in range(-reach, reach):
            lot = pen.at(complex((column + 0.5) * LOT, -y))
            built = abs(column + 0.5) < columns / 2 + (row >= rows) and row < rows + 2
            if lot.near(LOT) and not built:
                (lots.wood if pen.rng.random() < 0.2 else lots.field)(lot, LOT, depth)


def _airfield(pen: Pen, columns: int) -> None:
    """From the town outwards: the apron, a verge with taxiways, and the runway."""
    length, runway = (columns + 1.6) * LOT, pen.at(-1j * (APRON + 92))
    for y in range(8, AIRFIELD - ROAD, 16):  # mown stripes
        pen.rect(-1j * y, (columns + 2) * LOT, 16, np.multiply(GRASS, 1.04 + 0.04 * (y // 16 % 2)), 10)
    for x in np.linspace(-0.5, 0.5, 4) * (columns - 1) * LOT:
        start, end = x - 1j * (APRON - 20), x + pen.pick((-70, 0, 70)) - 1j * (APRON + 92)
        pen.line(start, end, (116, 116, 116), 34, rough=6)
        pen.line(start, end, YELLOW, 0.5)
    runway.rect(0, length + 16, 82, (132, 130, 124), 7)
    runway.rect(0, length, 66, ASPHALT, 7)
    for end_pen in (runway, runway.at(0, math.pi)):
        end_pen.rect(31j, length, 0.8, WHITE)
        for y in (-24, -17, -10, 10, 17, 24):
            end_pen.rect(complex(length / 2 - 36, y), 44, 3, WHITE)
            end_pen.rect(complex(length / 2 - 260, math.copysign(17, y)), 56, 8, WHITE)
        for x in np.arange(30, length / 2 - 100, 60):
            end_pen.rect(x, 32, 1.4, WHITE)
    airplane(runway.at(pen.rng.uniform(-0.3, 0.3) * length, pen.pick((0, math.pi))), pen.rng.uniform(70, 90))
    for x in (np.arange(columns) - (columns - 1) / 2) * LOT:
        lots.apron(pen.at(x - 0.5j * APRON), LOT, APRON)


def _town(pen: Pen, columns: int, rows: int) -> None:
    """Streets and their lots. Uses are dealt from the middle outwards, so that the picture holds every kind."""
    half, far = columns * LOT / 2, 2 * pen.canvas.size
    streets = [(pen.at(-1j * row * ROW), far if row == 1 else 2 * half + ROAD) for row in range(1, rows + 1)]
    streets += [(pen.at(x - 0.5j * rows * ROW, math.pi / 2), rows * ROW) for x in np.arange(-half, half + 1, LOT)]
    for width, colour in ((ROAD + 6, CONCRETE), (ROAD, ASPHALT)):
        for street, length in streets:
            street.rect(0, length, width, colour, 6, height=0.1)  # any height wipes the shadows of trees paved over
    for street, length in streets:
        for x in np.arange(-length / 2 + 20, length / 2 - 20, 20):
            street.rect(x, 8, 0.3, (206, 206, 200))

    xs = sorted((np.arange(columns) - (columns - 1) / 2) * LOT, key=lambda x: abs(x) + pen.rng.uniform(0, 2 * LOT))
    uses = {
        0: (lots.tank_farm, lots.tank_farm, lots.depot, lots.tank_farm, lots.tank_farm, lots.houses),
        1: (lots.club, lots.houses, lots.club, lots.depot, lots.houses, lots.houses, lots.wood),
    }
    lanes = []
    for row in range(rows):
        deal = uses[min(row, 1)]
        for turn, x in enumerate(xs):
            lot = pen.at(x - 1j * (row + 0.5) * ROW)
            deal[(turn + max(row - 1, 0)) % len(deal)](lot, LOT - ROAD - 6, ROW - ROAD - 6)
            for street in (lot.at(-0.5j * ROW), lot.at(LOT / 2, math.pi / 2)):
                lanes += [street, street.at(0, math.pi)]
    for lane in lanes:  # last, so that no tree hides a vehicle
        if pen.rng.random() < 0.25:
            vehicle(lane.at(complex(pen.rng.uniform(-55, 55), ROAD / 4)))


def _port(pen: Pen, length: float) -> None:
    """A quay with piers and their ships, and ships under way beyond them."""
    pen.rect(2j, length + ROAD, 32, CONCRETE, 7, height=3)
    for x in np.arange(-length / 2 + 70, length / 2 - 40, 150):
        reach = pen.rng.uniform(100, 130)
        pier = pen.at(x + pen.rng.uniform(-15, 15) + 16j, math.pi / 2)
        pier.rect(reach / 2, reach, 14, pen.tint(CONCRETE), 8, height=3)
        for side in (-1j, 1j):
            if pen.rng.random() < 0.85:
                size = pen.rng.uniform(42, 90)
                berth = reach - size / 2 + side * (11 + 0.135 * size)
                ship(pier.at(berth, pen.pick((0, math.pi)) + pen.rng.normal(0, 0.015)), size)
    extent = pen.canvas.size
    sea = pen.at(1j * (190 + 0.25 * extent))
    for at, radius in sea.scatter(1.3 * extent, 0.5 * extent, pen.rng.uniform(52, 80, extent**2 // 24_000)):
        heading = pen.rng.uniform(-math.pi, math.pi)
        clear = radius > 66 and (at.imag > 200 - 0.25 * extent or math.sin(heading) < 0.2)  # no wake runs ashore
        ship(sea.at(at, heading), pen.rng.uniform(40, 90), moving=clear)
