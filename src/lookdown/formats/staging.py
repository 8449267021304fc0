"""Writing a folder of files, so that a failure leaves an earlier result as it was."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lookdown.errors import LookdownError


@contextmanager
def staged(folder: Path, stale: str | None = None) -> Iterator[Path]:
    """Yield a scratch folder, whose files move to `folder` only if the block ends without an error.

    Files there that match the glob `stale` and were not written again are an earlier run's, and go. Others stay.
    """
    existed = folder.exists()
    scratch = (folder if existed else folder.parent) / f".partial-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
        if not existed:
            scratch.rename(folder)
            return
        written = {folder / file.relative_to(scratch): file for file in scratch.rglob("*") if not file.is_dir()}
        moves = {target: file for target, file in written.items() if not (target.exists() and target.samefile(file))}
        for target, file in moves.items():
            if file.is_symlink() and target.exists() and not target.is_symlink():
                raise LookdownError(f"{target} is another image of that name. Choose another --out.")
            target.parent.mkdir(parents=True, exist_ok=True)
        for file in list(folder.glob(stale)) if stale else ():
            if file not in written and file.is_file():
                file.unlink()
        for target, file in moves.items():
            file.replace(target)
    except OSError as error:
        raise LookdownError(f"Cannot write {folder}: {error.strerror or error}. Check the disk's space.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
