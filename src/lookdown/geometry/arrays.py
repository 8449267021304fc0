"""The array types of this package, the check that its arguments pass, and the order of scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from lookdown.errors import LookdownError

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


def shaped(name: str, values: ArrayLike, *shape: int | None, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """`values` as a contiguous array of that shape, in which None stands for any length. `[]` fits as zero rows."""
    array = np.ascontiguousarray(values, dtype)
    if array.shape == (0,):
        array = array.reshape(0, *(1 if length is None else length for length in shape[1:]))
    if array.ndim != len(shape) or any(want not in (None, got) for want, got in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if length is None else str(length) for length in shape)
        raise LookdownError(f"`{name}` must have the shape ({wanted}), but has {array.shape}.")
    return array


def by_falling(scores: Floats) -> Indices:
    """Indices by falling score, ties in the order given. Two of NumPy's SIMD sorts take less time than a stable one."""
    order = np.argsort(-scores)
    ordered = scores[order]
    ties = ordered[1:] == ordered[:-1]
    if ties.any():
        runs = np.append(0, np.cumsum(~ties)) * len(order)
        order = np.sort(runs + order) - runs
    return order


def ranks_within(groups: Indices, cost: Floats | Indices) -> Indices:
    """Each entry's place in its group by rising cost, from 0. Ties keep their order."""
    order = np.lexsort((cost, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
