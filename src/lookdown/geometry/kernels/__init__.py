"""The compiled loops behind `lookdown.geometry`. They trust their arguments: contiguous float64 and int64 arrays.

numba's cache notices changes only to a kernel's own file. After editing a kernel that another file calls, delete
this folder's `__pycache__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

_Function = TypeVar("_Function", bound=Callable[..., object])

ROUNDING = 1e-12
"""An IoU this near to 0 or 1 differs from it only by rounding."""


class _QuickCache(FunctionCache):
    """numba's disk cache, less a step that would cost every command a third of a second.

    Before it loads a kernel, numba imports all of its compiler, and SciPy too. Machine code needs only the runtime,
    and on a miss the compiler loads itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        except (AttributeError, TypeError, OSError):  # these are numba's internals, which may change
            return super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def kernel(function: _Function) -> _Function:
    """Compile on first use and keep the result on disk. Dividing by zero gives inf or NaN, as in NumPy."""
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    compiled._cache = _QuickCache(function)  # type: ignore[no-untyped-call]
    return cast(_Function, compiled)


def inlined(function: _Function) -> _Function:
    """Compile into each calling kernel, whose loops can then be vectorised."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))


@inlined
def iou_of(common: float, summed_areas: float) -> float:
    """The IoU of two shapes, cleared of rounding at both ends. 0/0 and other NaNs become 0."""
    value = common / (summed_areas - common)
    value = value if value > ROUNDING else 0.0
    return value if value < 1 - ROUNDING else 1.0
