"""Small labelled images of coloured bars, which a tiny network learns in seconds."""

import cv2
import numpy as np
from support.models import TINY_BACKBONE

from lookdown.geometry import corners

COLOURS = {"red": (230, 40, 40), "green": (40, 230, 40), "blue": (40, 40, 230)}
TINY = [
    f"backbone={TINY_BACKBONE}",
    "pyramid.width=16",
    "head.width=32",
    "crops.size=128",
    "crops.context=8,32",
    "schedule.backbone_rate=1",
]
TINY_FLAGS = ["--weights", "random", *(word for setting in TINY for word in ("--set", setting))]


def write_bars(folder, labelled=("red", "green"), drawn=tuple(COLOURS), images=10, seed=0, side=192):
    """A DOTA folder. Bars of every `drawn` colour are in the pixels, but only the `labelled` ones in the labels."""
    random = np.random.default_rng(seed)
    for part in ("images", "labelTxt"):
        (folder / part).mkdir(parents=True)
    for index in range(images):
        pixels, lines = random.integers(90, 130, (side, side, 3), dtype=np.uint8), []
        for x, y in np.mgrid[32:side:64, 32:side:64].reshape(2, -1).T:
            name, shift = random.choice(drawn), random.uniform(-6, 6, 2)
            box = [x + shift[0], y + shift[1], random.uniform(32, 44), random.uniform(16, 22), random.uniform(0, np.pi)]
            quad = corners([box])[0]
            cv2.fillConvexPoly(pixels, np.rint((quad - 0.5) * 16).astype(np.int32), COLOURS[name], shift=4)
            if name in labelled:
                lines.append(" ".join(f"{value:.2f}" for value in quad.ravel()) + f" {name} 0\n")
        cv2.imwrite(str(folder / "images" / f"{index}.png"), pixels[..., ::-1])
        (folder / "labelTxt" / f"{index}.txt").write_text("".join(lines))
    return folder
