"""Finding the rasters that a layer may lie on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from glob import glob
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.formats.folders import IMAGE_FOLDER, absolute, children, images_around, only_images, walk
from lookdown.formats.gis.layer import Layer
from lookdown.formats.image_index import ImageIndex
from lookdown.formats.names import unique_names
from lookdown.geometry import Indices
from lookdown.imagery import IMAGE_SUFFIXES, Georeference, open_raster
from lookdown.imagery.opening import is_gdal_name
from lookdown.messages import some

Sources = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Header:
    """A raster's size and place."""

    name: str
    path: str
    width: int
    height: int
    georeference: Georeference | None

    @classmethod
    def of(cls, path: str) -> "Header":
        with open_raster(path) as raster:
            return cls(raster.name, path, raster.width, raster.height, raster.georeference)


def listed(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def find_rasters(images: Sources | None, labels: Path) -> list[Header]:
    """The files, folders, globs or URLs given; by default those beside the labels or in a nearby `images` folder."""
    if images is not None:
        paths = [path for source in listed(images) for path in _expand(source)]
    else:
        folder = absolute(labels).parent
        beside = only_images(Path(entry.path) for entry in children(folder))
        inside = [Path(entry.path) for entry in children(folder) if entry.is_dir() and IMAGE_FOLDER.search(entry.name)]
        found = beside or only_images(file for each in inside for file in walk(each)) or images_around(folder)
        paths = list(map(str, found))
    if not paths:
        where = f"beside {labels}" if images is None else f"in {', '.join(map(str, listed(images)))}"
        raise LookdownError(f"There is no image {where}. Give the labelled raster, or a folder of them, with --images.")
    headers = [Header.of(path) for path in dict.fromkeys(paths)]
    names = unique_names([absolute(each.path).with_name(f"{each.name}.tif") for each in headers])
    return [replace(header, name=name) for header, name in zip(headers, names, strict=True)]


def candidates(layer: Layer, rasters: Sequence[Header]) -> list[tuple[Header, Indices | None]]:
    """The rasters to lay a layer over, each with its features (None: whichever meet it).

    Map coordinates say where they are. For pixels, it takes an `image` column, a single image or the layer's name.
    """
    if not layer.in_pixels and (on_map := [raster for raster in rasters if raster.georeference]):
        return [(raster, None) for raster in on_map]
    features: dict[str, list[int]] = defaultdict(list)
    for feature, name in enumerate(layer.text("image")):
        features[name].append(feature)
    named = [name for name in features if name]
    if len(named) < 2 and len(rasters) == 1:
        return [(rasters[0], None)]
    if len(named) < 2:  # then features that were added by hand, without a name, belong to that image too
        features = {named[0] if named else layer.path.stem: list(range(len(layer.shapes)))}
    index, by_path = ImageIndex(absolute(r.path) for r in rasters), {absolute(r.path): r for r in rasters}
    by_name = {raster.name: raster for raster in rasters}
    owned: dict[Header, list[int]] = defaultdict(list)
    for name in filter(None, features):
        if raster := by_name.get(name) or by_path.get(index.referred_to(absolute(layer.path), name) or Path()):
            owned[raster] += features[name]
    if not owned:
        raise LookdownError(
            f"{layer.path} does not say which of the images it labels ({some(r.name for r in rasters)}): they have "
            f"no georeference, and none is called {some(filter(None, features))}. Give the image with --images."
        )
    return [(raster, np.sort(own)) for raster, own in owned.items()]


def _expand(source: str | Path) -> list[str]:
    if is_gdal_name(source):
        return [str(source)]
    if Path(source).is_dir():
        return list(map(str, only_images(walk(Path(source)))))
    matches = [] if Path(source).exists() else sorted(glob(str(source), recursive=True))  # noqa: PTH207
    return [match for match in matches if Path(match).suffix.lower() in IMAGE_SUFFIXES] or [str(source)]
