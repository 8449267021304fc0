"""Guidance points: the peaks of an object's spectral-residual saliency (Saliency-Guided RepPoints, eqs. 3 and 4)."""

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE = 64
PEAKS = 9
BORDER = 3
"""The Fourier transform wraps around, which makes false peaks this near the edge."""
SMALLEST = 8.0
"""Objects narrower than this, in pixels, have no inner structure to point at."""


def spectral_residual(grey: NDArray[np.generic]) -> NDArray[np.float64]:
    """The saliency of a 64×64 grey image with values up to 255, scaled to a maximum of 1."""
    spectrum = np.fft.fft2(grey.astype(np.float64))
    amplitude = np.log1p(np.abs(spectrum))
    residual = amplitude - cv2.blur(amplitude, (3, 3))
    magnitude = np.abs(np.fft.ifft2(np.exp(residual + 1j * np.angle(spectrum))))
    saliency = np.square(cv2.GaussianBlur(magnitude, (5, 5), 8), dtype=np.float64)
    return np.asarray(saliency / saliency.max())


def saliency_peaks(pixels: NDArray[np.uint8], box: NDArray[np.float64]) -> NDArray[np.float32]:
    """(9, 2) peaks of the object in `box` of (H, W, C) pixels, strongest first, NaN where there are fewer.

    They are in box coordinates: shares of its width and height, from its centre.
    """
    peaks = np.full((PEAKS, 2), np.nan, np.float32)
    cx, cy, width, height, angle = box
    if min(width, height) < SMALLEST:
        return peaks
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (width, height) / SIDE
    matrix = np.column_stack([axes, (cx - 0.5, cy - 0.5) - axes.sum(1) * (SIDE - 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    colour = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
    crop = cv2.warpAffine(colour, matrix, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    grey = cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY) if crop.ndim == 3 else crop
    if grey.std() < 1:
        return peaks
    saliency = spectral_residual(grey)
    is_peak = saliency == cv2.dilate(saliency, np.ones((7, 7), np.uint8))
    places = np.argwhere(is_peak[BORDER:-BORDER, BORDER:-BORDER]) + BORDER
    strongest = places[np.argsort(-saliency[places[:, 0], places[:, 1]], kind="stable")[:PEAKS]]
    peaks[: len(strongest)] = (strongest[:, ::-1] + 0.5) / SIDE - 0.5
    return peaks
