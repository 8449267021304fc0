"""Compiled networks in the user's cache folder, so that only a model's first detection needs PyTorch."""

import functools
import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from lookdown.errors import LookdownError
from lookdown.files import atomic
from lookdown.messages import say

KEPT = 16
"""How many networks the cache holds; the longest unused go first."""


@functools.cache
def code_digest(*parts: str) -> str:
    """A hash of the code in these subpackages, so that nothing stored outlives an upgrade."""
    package = Path(__file__).parent.parent
    sources = [source for part in parts for source in sorted(package.glob(f"{part}/**/*.py"))]
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def entry(*facts: str) -> Path:
    """The file for a network that depends on these facts."""
    name = hashlib.sha256(repr((facts, code_digest("model", "inference/openvino"))).encode()).hexdigest()[:32]
    folder = os.environ.get("LOOKDOWN_CACHE") or platformdirs.user_cache_path("lookdown", appauthor=False)
    return Path(folder) / f"{name}.network"


def load(path: Path) -> bytes | None:
    """What was stored, or None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else None


def store(path: Path, content: bytes) -> None:
    """Keep the content if possible: a cache that cannot be written costs only time."""
    try:
        with atomic(path) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
    except LookdownError as error:
        say(f"{error} Set LOOKDOWN_CACHE to a writable folder, and the next detection starts faster.")
    with suppress(OSError):  # another process may be clearing up too
        for old in sorted(path.parent.glob("[!.]*.network"), key=lambda file: -file.stat().st_mtime)[KEPT:]:
            old.unlink()
