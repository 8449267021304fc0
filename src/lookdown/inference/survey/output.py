"""Which existing outputs are replaced unasked: earlier results are, and whatever may hold someone's work is not."""

from collections.abc import Iterable
from pathlib import Path

from lookdown.formats.results import check_results_output, geojson, table
from lookdown.formats.results.write import result_format

SUBMISSIONS = ("dota", "dota-task2")
_BEGINNINGS = {
    "geojson": f"{geojson.BEGINNING}\n".encode(),
    "csv": f"{','.join(table.COLUMNS)}\r\n".encode(),
}
"""How the files written here begin. A GIS that saves its corrections writes another beginning."""


def check_destination(out: Path, format: str | None, overwrite: bool, inputs: Iterable[str | Path]) -> str:
    """Refuse an output that is an input, cannot be written, or may hold labels or a model. Returns its format."""
    if not overwrite and out.exists():
        name = result_format(out, format) if out.suffix != ".safetensors" else ""
        overwrite = name in SUBMISSIONS or (name in _BEGINNINGS and _begins_with(out, _BEGINNINGS[name]))
    return check_results_output(out, format, overwrite, inputs)


def _begins_with(path: Path, beginning: bytes) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(beginning)) in (beginning, b"")
    except OSError:
        return False
