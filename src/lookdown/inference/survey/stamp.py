"""Telling whether a scene's files have changed, without reading their pixels."""

from pathlib import Path

from lookdown.imagery.opening import PHOTO_SUFFIXES, is_gdal_name
from lookdown.inference.survey.inputs import Source


def stamp(source: Source) -> str | None:
    """Text that changes when the scene does; None where that cannot be known, as for arrays and cloud buckets."""
    if not isinstance(source, str):
        return None
    try:
        stamps = [_of_file(name) for name in _files(source, set())]
    except Exception:  # of files, GDAL or HTTP; whatever it is, the scene is just not resumed
        return None
    return None if None in stamps else repr(stamps)


def _files(name: str, seen: set[str]) -> list[str]:
    """The file, and those that its pixels also come from: masks, overviews and the sources of a VRT."""
    seen.add(name)
    if is_gdal_name(name) or Path(name).suffix.lower() in PHOTO_SUFFIXES:
        return [name]
    import rasterio

    with rasterio.open(name) as data:
        parts = [part for part in data.files[1:] if part not in seen]
    return [name, *(file for part in parts for file in (_files(part, seen) if part.endswith(".vrt") else [part]))]


def _of_file(name: str) -> str | None:
    url = name.removeprefix("/vsicurl/")
    if url.startswith(("http://", "https://")):
        from urllib.request import Request, urlopen

        with urlopen(Request(url, headers={"Range": "bytes=0-0"}), timeout=30) as answer:
            version = answer.headers["ETag"] or answer.headers["Last-Modified"]
            return version and f"{url} {version} {answer.headers['Content-Range'] or answer.headers['Content-Length']}"
    if is_gdal_name(name):
        return None
    path = Path(name).resolve()
    status = path.stat()
    return f"{path} {status.st_size} {status.st_mtime_ns}"
