"""Choosing a result format, and writing in it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.files import check_output
from lookdown.formats.results.scene import SceneResult


@dataclass(frozen=True)
class ResultFormat:
    module: str
    """Imported on use, as some bring large libraries."""
    suffixes: tuple[str, ...] = ()
    """Those that name this format."""
    folder: bool = False
    """Whether a name without such a suffix is a folder."""
    options: Mapping[str, object] = field(default_factory=dict)


MAP_FORMATS = ("geojson", "gpkg", "parquet", "csv")
"""The formats that put all scenes on one map; the others list objects image by image."""
RESULT_FORMATS = {
    "geojson": ResultFormat("geojson", (".geojson", ".json")),
    "gpkg": ResultFormat("geopackage", (".gpkg",)),
    "parquet": ResultFormat("geoparquet", (".parquet", ".geoparquet")),
    "csv": ResultFormat("table", (".csv",)),
    "dota": ResultFormat("dota", folder=True),
    "dota-task2": ResultFormat("dota", folder=True, options={"task": 2}),
    "coco": ResultFormat("labels", (".json",), True, {"format": "coco"}),
    "cvat": ResultFormat("labels", (".xml",), True, {"format": "cvat"}),
    "yolo": ResultFormat("labels", folder=True, options={"format": "yolo"}),
    "voc": ResultFormat("labels", folder=True, options={"format": "voc"}),
    "labelme": ResultFormat("labels", folder=True, options={"format": "labelme"}),
    "dota-labels": ResultFormat("labels", folder=True, options={"format": "dota"}),
}
_SPELLINGS = {
    "geopackage": "gpkg",
    "geoparquet": "parquet",
    "dota-task1": "dota",
    "dota1": "dota",
    "dota2": "dota-task2",
}


def result_format(out: Path, format: str | None) -> str:
    """The key in `RESULT_FORMATS` that `--format`, or else the suffix, asks for."""
    by_suffix = [name for name, kind in RESULT_FORMATS.items() if out.suffix.lower() in kind.suffixes]
    if format is None and not by_suffix:
        suffixes = ", ".join(dict.fromkeys(suffix for kind in RESULT_FORMATS.values() for suffix in kind.suffixes))
        folders = ", ".join(name for name, kind in RESULT_FORMATS.items() if not kind.suffixes)
        raise LookdownError(f"{out} names no format. End it in one of {suffixes}, or give a folder --format {folders}.")
    name = _SPELLINGS.get(format.lower(), format.lower()) if format is not None else by_suffix[0]
    if name not in RESULT_FORMATS:
        raise LookdownError(f"--format {format} is unknown. Choose from {', '.join(RESULT_FORMATS)}.")
    if by_suffix and name not in by_suffix:
        raise LookdownError(f"The name {out} asks for {by_suffix[0]}, but --format for {name}. Change one of them.")
    return name


def check_results_output(
    out: str | Path, format: str | None = None, overwrite: bool = False, inputs: Iterable[str | Path] = ()
) -> str:
    """Refuse an unknown format or an output that cannot be written, before any long work. Returns the format."""
    name = result_format(Path(out), format)
    folder = RESULT_FORMATS[name].folder and Path(out).suffix.lower() not in RESULT_FORMATS[name].suffixes
    check_output(Path(out), overwrite=overwrite, inputs=inputs, folder=folder)
    return name


def write_results(scenes: Iterable[SceneResult], out: str | Path, format: str | None = None) -> None:
    """Take the scenes one at a time. `out` appears, or is replaced, only once all of them are written."""
    kind = RESULT_FORMATS[result_format(Path(out), format)]
    import_module(f"{__package__}.{kind.module}").write(scenes, Path(out), **kind.options)
