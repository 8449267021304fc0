"""How much to resample a scene, so that its objects have the sizes that the model learnt."""

import math
from collections import Counter
from collections.abc import Sequence

from lookdown.errors import LookdownError
from lookdown.messages import say, some
from lookdown.model.spec import ModelSpec

TOLERANCE = 0.05
"""Resolutions this close count as equal: training varies the scale far more."""
COARSEST = 8
FINEST = 100
"""Imagery this many times coarser, or finer, than the training images is more likely a mistake of units."""
LARGEST_SCALE = 64


def check_scale(scale: float | None, resolution: float | None) -> None:
    """Refuse values of --scale and --resolution that no scene could have."""
    if scale is not None and not 0 < scale <= LARGEST_SCALE:
        raise LookdownError(
            f"--scale is model pixels per image pixel, above 0 and at most {LARGEST_SCALE}: not {scale}."
        )
    if resolution is not None and not 0 < resolution < math.inf:
        raise LookdownError(f"--resolution is metres per pixel, above 0: not {resolution}.")


def match_scale(spec: ModelSpec, name: str, scale: float | None, resolution: float | None) -> float:
    """Model pixels per image pixel: `scale` if given, else the model's, corrected for the ground resolution."""
    check_scale(scale, resolution)
    if scale is not None:
        return scale
    if resolution is None or spec.resolution is None:
        return spec.scale
    factor = resolution / spec.resolution
    if not 1 / FINEST <= factor <= COARSEST:
        raise LookdownError(
            f"{name} has {resolution:.3g} m per pixel, {max(factor, 1 / factor):.0f} times "
            f"{'coarser' if factor > 1 else 'finer'} than the {spec.resolution:.3g} m that the model learnt. "
            "If that is wrong, give the true metres per pixel with --resolution. To detect anyway, give --scale."
        )
    return spec.scale if abs(factor - 1) <= TOLERANCE else spec.scale * factor


def tell_resampling(spec: ModelSpec, scales: Sequence[float]) -> None:
    """Say which of these scales, from `match_scale`, are not the model's own."""
    if spec.resolution is None:
        return
    changed = Counter(f"{spec.resolution * scale / spec.scale:.3g} m" for scale in scales if scale != spec.scale)
    if count := changed.total():
        say(
            f"Resampling {count} scene{'s' * (count > 1)} from {some(changed)} per pixel to the "
            f"{spec.resolution:.3g} m that the model learnt."
        )
