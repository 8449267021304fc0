"""The compiled loops behind `lookdown.geometry`. They trust their arguments: contiguous float64 and int64 arrays.

numba's cache notices changes only to a kernel's own file. After editing a kernel that another file calls, delete
this folder's `__pycache__`.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])

ROUNDING = 1e-12
"""An IoU this near to 0 or 1 differs from it only by rounding."""


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep the result on disk. Dividing by zero gives inf or NaN, as in NumPy."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """Compile into each calling kernel, whose loops can then be vectorised."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True)(function))


@inlined
def iou_of(common: float, summed_areas: float) -> float:
    """The IoU of two shapes, cleared of rounding at both ends. 0/0 and other NaNs become 0."""
    value = common / (summed_areas - common)
    value = value if value > ROUNDING else 0.0
    return value if value < 1 - ROUNDING else 1.0
