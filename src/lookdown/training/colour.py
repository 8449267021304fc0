"""Random changes of light and colour, for any number of bands."""

import cv2
import numpy as np
from numpy.typing import NDArray

LEVELS = np.arange(256) / 255


def jitter(pixels: NDArray[np.uint8], strength: float, random: np.random.Generator) -> NDArray[np.uint8]:
    """Change the gamma, gain, haze, saturation and colour balance of (H, W, bands) pixels. Grey stays grey."""
    if not strength:
        return pixels
    gamma, gain, saturation = np.exp(random.uniform(-strength, strength, 3) * (1, 1, 2))
    haze = random.uniform(-0.2, 0.4) * strength
    curve = np.clip(255 * (haze + (1 - haze) * gain * LEVELS**gamma) + 0.5, 0, 255).astype(np.uint8)
    changed = cv2.LUT(pixels, curve)
    if pixels.shape[2] == 3:
        cast = np.exp(random.uniform(-strength, strength, (3, 1)) / 5)
        is_grey = np.array_equal(pixels[::8, ::8, 0], pixels[::8, ::8, 1])
        changed = cv2.transform(changed, (saturation * np.eye(3) + (1 - saturation) / 3) * (1 if is_grey else cast))
    return np.asarray(changed, np.uint8).reshape(pixels.shape)
