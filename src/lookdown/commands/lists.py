"""Options that hold several values, given as "a,b" or as a list."""

from collections.abc import Sequence

from lookdown.errors import LookdownError


def name_list(value: str | Sequence[str] | None) -> list[str] | None:
    if value is None:
        return None
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else list(value)


def band_list(value: str | Sequence[int] | None) -> list[int] | None:
    try:
        return (
            None if value is None else [int(band) for band in (value.split(",") if isinstance(value, str) else value)]
        )
    except ValueError:
        raise LookdownError(f"--bands is {value!r}. Give band numbers from 1, such as 3,2,1.") from None
