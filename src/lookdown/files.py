"""Writing outputs so that no failure leaves half a file, or harms an earlier one."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lookdown.errors import LookdownError


def split_layer(source: str | Path) -> tuple[Path, str | None]:
    """The file and the layer in `file.gpkg:layer`; the layer is None for a plain path."""
    file, colon, layer = str(source).rpartition(":")
    named = colon and Path(file).suffix and Path(file).exists() and not Path(source).exists()
    return (Path(file), layer) if named else (Path(source), None)


def check_output(
    path: Path, *, overwrite: bool, inputs: Iterable[str | Path] = (), folder: bool = False, option: str = "--out"
) -> None:
    """Refuse, before any long work, an output that is an input, is in the way, or cannot be written."""
    if path.exists():
        if any(file.exists() and path.samefile(file) for file, _ in map(split_layer, inputs)):
            raise LookdownError(f"{path} is also an input. Choose another {option}.")
        if path.is_dir() != folder:
            found, needed = ("file", "folder") if folder else ("folder", "file")
            raise LookdownError(f"{path} is a {found}, but the output is a {needed}. Choose another {option}.")
        if not overwrite and (not folder or any(path.iterdir())):
            raise LookdownError(f"{path} already exists. Choose another {option}, or pass --overwrite to replace it.")
    nearest = next(parent for parent in (path.absolute() / "x").parents[0 if folder else 1 :] if parent.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise LookdownError(f"Cannot write {path}: {error.strerror}. Choose another {option}.") from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch name with the same suffix, which becomes `path` only if the block ends without an error."""
    scratch = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        raise LookdownError(f"Cannot write {path}: {error.strerror or error}. Check the disk's space.") from error
    finally:
        if scratch.exists():
            scratch.unlink()
