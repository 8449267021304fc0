"""From layers of polygons and their rasters to a data set."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.dataset import Dataset, LabelledImage, counted
from lookdown.formats.gis.areas import area_layer, read_area
from lookdown.formats.gis.classes import feature_classes
from lookdown.formats.gis.layer import Layer, Shapes, read_layer
from lookdown.formats.gis.placing import missed, place
from lookdown.formats.gis.rasters import Header, Sources, candidates, find_rasters, listed
from lookdown.formats.ground import on_ground, surroundings
from lookdown.formats.names import class_key
from lookdown.geometry import Boxes, Flags, Indices, polygon_boxes
from lookdown.messages import some


@dataclass(frozen=True)
class _Objects:
    """A layer with one outline a feature."""

    layer: Layer
    names: list[str]
    difficult: Flags
    numbers: Indices
    """Of the features in the file, from 1."""


def read_gis(
    path: Sources, *, images: Sources | None = None, area: str | Path | None = None, class_column: str | None = None
) -> Dataset:
    """Read polygons, from one file or several, as boxes on each raster that they meet.

    `area` gives the ground that was labelled. Without it, that is the labels' surroundings on a georeferenced raster
    and the whole of a plain image. What is skipped or assumed is in the notes.
    """
    notes: list[str] = []
    layers = [read_layer(source) for source in listed(path)]
    sets = [_objects(layer, class_column, notes) for layer in layers if len(layer.shapes)]
    if not sets:
        raise LookdownError(f"{layers[0].path} has no features. Draw the objects as polygons, and save the layer.")
    spellings: dict[str, str] = {}
    for name in dict.fromkeys(name for objects in sets for name in objects.names if name):
        spellings.setdefault(class_key(name), name)
    keys = sorted(spellings)
    rasters = find_rasters(images, layers[0].path)
    placed = [_on_rasters(objects, keys, rasters, notes) for objects in sets]
    if not any(placed):
        raise missed(sets[0].layer, rasters)

    found, unlabelled, tally = [], [], Counter[str]()
    for raster in rasters:
        boxes = _distinct(Boxes.concatenate(each[raster.path] for each in placed if raster.path in each), tally)
        if len(boxes) > limits.OBJECTS_PER_IMAGE:
            raise LookdownError(f"{raster.path} has more than {limits.OBJECTS_PER_IMAGE:,} labels. Cut it up.")
        boxes, ground = _labelled_ground(boxes, raster, area, tally)
        if len(boxes) if ground is None else ground.area:
            found.append(LabelledImage(raster.name, raster.path, boxes, ground))
        else:
            unlabelled.append(raster.name)
    if area is not None and not found:
        raise missed(area_layer(area), rasters)
    if area is not None and not any((~image.boxes.difficult).any() for image in found):
        raise LookdownError(f"No label of {layers[0].path} lies in {area}. Draw --area around the labelled ground.")

    notes += [f"{what} ({count:,})." for what, count in tally.items() if count]
    if unlabelled:
        notes.append(counted("Images without labelled ground were skipped", unlabelled))
    if area is None and (partly := [image for image in found if image.area is not None]):
        sizes = {raster.path: raster.width * raster.height for raster in rasters}
        share = shapely.area([image.area for image in partly]).sum() / sum(sizes[str(image.path)] for image in partly)
        notes.append(
            f"Without --area, only the surroundings of the labels count as labelled: {100 * share:.3g}% of the "
            "imagery. Pass --area with the polygons that you searched, so that their empty ground counts too."
        )
    turned = any((np.abs(np.sin(2 * image.boxes.xywha[:, 4])) > 0.002).any() for image in found)
    present = np.unique(np.concatenate([image.boxes.labels for image in found]))
    found = [replace(i, boxes=replace(i.boxes, labels=present.searchsorted(i.boxes.labels))) for i in found]
    classes = tuple(spellings[keys[label]] for label in present)
    return Dataset(classes, tuple(found), "gis", turned, tuple(dict.fromkeys(notes)))


def _objects(layer: Layer, class_column: str | None, notes: list[str]) -> _Objects:
    hulls = shapely.convex_hull(layer.shapes)
    outlined = (shapely.get_dimensions(layer.shapes) == 2) | shapely.is_closed(layer.shapes)
    usable = outlined & (shapely.area(hulls) > 0)
    if not usable.any():
        raise LookdownError(
            f"{layer.path} has no polygons, and a point or line does not give an object's size. "
            "Draw outlines, or turn them into polygons of the right size (in QGIS, Buffer)."
        )
    names, note = feature_classes(layer, class_column)
    notes += [note] if note else []
    nameless = np.array(names) == ""
    _note(notes, layer, "points, lines or features without an outline were skipped", np.flatnonzero(~usable) + 1)
    _note(notes, layer, "objects without a class count as difficult", np.flatnonzero(usable & nameless) + 1)
    shapes, features = _separated(layer.shapes, hulls, usable)
    _note(
        notes,
        layer,
        "features of scattered parts were read as one object a part",
        features[1:][np.diff(features) == 0] + 1,
    )
    difficult = nameless | np.isin(np.char.lower(layer.text("difficult")), ["1", "2", "true", "yes"])
    columns = {column: values[features] for column, values in layer.columns.items()}
    layer = replace(layer, shapes=shapes, columns=columns)
    return _Objects(layer, [names[feature] for feature in features], difficult[features], features + 1)


def _separated(shapes: Shapes, hulls: Shapes, usable: Flags) -> tuple[Shapes, Indices]:
    """Outlines and their features. Parts close together are one object; those of a dissolved layer are many."""
    several = np.flatnonzero(usable & (shapely.get_num_geometries(shapes) > 1))
    parts, owners = shapely.get_parts(shapes[several], return_index=True)
    parts, owners = shapely.convex_hull(parts), several[owners]
    scattered = np.zeros(len(shapes), bool)
    covered = np.bincount(owners, shapely.area(parts), len(shapes))
    scattered[several] = (covered < shapely.area(hulls) / 3)[several]
    whole, loose = np.flatnonzero(usable & ~scattered), scattered[owners] & (shapely.area(parts) > 0)
    features = np.concatenate([whole, owners[loose]])
    order = np.argsort(features, kind="stable")
    return np.concatenate([hulls[whole], parts[loose]])[order], features[order]


def _on_rasters(objects: _Objects, keys: list[str], rasters: Sequence[Header], notes: list[str]) -> dict[str, Boxes]:
    """By path, the boxes on each raster that the layer meets. An object on two rasters is labelled on both."""
    layer, placed = objects.layer, {}
    index = {key: label for label, key in enumerate(keys)}
    of_name = {name: index.get(class_key(name), 0) for name in set(objects.names)}
    labels, used = np.array([of_name[name] for name in objects.names]), np.zeros(len(objects.names), bool)
    for raster, among in candidates(layer, rasters):
        features, shapes = place(layer, raster, among)
        if not len(features):
            continue
        points = np.split(shapely.get_coordinates(shapes), np.cumsum(shapely.get_num_coordinates(shapes))[:-1])
        boxes = Boxes(polygon_boxes(points), labels[features], difficult=objects.difficult[features])
        meets = shapely.intersects(shapes, shapely.box(0, 0, raster.width, raster.height))
        # Degrees, taken for the pixels of a plain image, give specks.
        if meets.any() and (raster.georeference or np.median(boxes.xywha[meets, 2]) >= 1):
            placed[raster.path], used[features[meets]] = boxes[meets], True
            if raster.georeference and not layer.in_pixels and bool(layer.crs) != bool(raster.georeference.crs):
                notes.append(f"{layer.path.name} or its imagery has no CRS, so they were taken to share one.")
    _note(notes, layer, "labels that lie on no image were skipped", objects.numbers[~used])
    return placed


def _distinct(boxes: Boxes, tally: Counter[str]) -> Boxes:
    """Drop what the files repeat, such as an object that is in the layers of two overlapping tiles."""
    _, first = np.unique(np.column_stack([boxes.bounds.round(1), boxes.labels]), axis=0, return_index=True)
    tally["Repeated labels were read once"] += len(boxes) - len(first)
    return boxes[np.sort(first)]


def _labelled_ground(
    boxes: Boxes, raster: Header, area: str | Path | None, tally: Counter[str]
) -> tuple[Boxes, shapely.Geometry | None]:
    """The ground that counts (None for all) and its boxes. One that is centred off it is difficult."""
    ground = None
    if area is not None:
        ground = shapely.union_all(read_area(area, raster))
    elif raster.georeference and len(boxes):
        ground = surroundings(boxes, raster.width, raster.height)
    counted = shapely.box(0, 0, raster.width, raster.height) if ground is None else ground
    kept = on_ground(boxes, counted)
    tally["Labels outside --area were skipped"] += len(boxes) - len(kept)
    tally["Labels that are mostly off their image or --area count as difficult there"] += int(
        (~shapely.intersects_xy(counted, *kept.xywha[:, :2].T)).sum()
    )
    return kept, ground


def _note(notes: list[str], layer: Layer, what: str, numbers: Indices) -> None:
    if len(numbers := np.unique(numbers)):
        notes.append(f"{layer.path.name}: {what} ({len(numbers):,}): feature {some(numbers.tolist())}")
