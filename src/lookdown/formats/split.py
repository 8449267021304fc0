"""Setting part of a data set aside for validation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.ground import blocks, ground_of, on_ground
from lookdown.geometry import Boxes, Flags, Indices
from lookdown.imagery import open_raster
from lookdown.imagery.georeference import WGS84

FEW_IMAGES = 8
"""With fewer labelled images than this, they are split in blocks."""
BLOCKS = 36
"""About how many blocks the labelled ground is cut into, if each can be `BLOCK_LENGTHS` objects wide."""
BLOCK_LENGTHS = 4


def hold_out(data: Dataset, share: float = 0.15, seed: int = 0) -> tuple[Dataset, Dataset]:
    """Split into training and validation, with about `share` of each class's objects in the latter.

    Whole images are set aside, or, of a few images, square blocks, which become the images' `area`. No object and no
    ground is on both sides, and every class keeps at least half of its objects in training. Validation has no images
    if nothing can be spared.
    """
    random = np.random.default_rng(seed)
    few = sum(bool(len(image.boxes)) for image in data.images) < FEW_IMAGES
    if few and all(image.path for image in data.images):
        train, val = _by_blocks(data, share, random)
    else:
        counts = [_counts(image.boxes, len(data.classes)) for image in data.images]
        held = _choose(np.array(counts).reshape(-1, len(data.classes)), share, random)
        train, val = ([data.images[i] for i in np.flatnonzero(side)] for side in (~held, held))
    if data.format == "gis" and len(data.images) > 1:
        train = _away_from(train, val)
    trained, scored = (_counts(Boxes.concatenate(i.boxes for i in side), len(data.classes)) for side in (train, val))
    if not scored.any() or (scored[trained == 0] > 0).any():
        return data, replace(data, images=(), notes=())
    return replace(data, images=tuple(train)), replace(data, images=tuple(val), notes=())


def _counts(boxes: Boxes, classes: int) -> Indices:
    return np.bincount(boxes.labels[~boxes.difficult], minlength=classes)


def _choose(counts: Indices, share: float, random: np.random.Generator) -> Flags:
    """Which units to hold out, given their objects by class. Rare classes choose first, while there is still room."""
    totals, held, taken = counts.sum(axis=0), np.zeros(len(counts), bool), np.zeros(counts.shape[1], np.int64)
    order, goal = random.permutation(len(counts)), share * totals
    for label in np.argsort(totals, kind="stable"):
        for unit in order[counts[order, label] > 0]:
            after = taken + counts[unit]
            nearer = abs(after[label] - goal[label]) < abs(taken[label] - goal[label])
            if nearer and not held[unit] and (after <= totals * max(share, 0.5)).all():
                held[unit], taken = True, after
    possible = order[counts[order].any(axis=1) & (counts[order] <= totals / 2).all(axis=1)]
    if share > 0 and len(possible) and not held.any():
        held[possible[counts[possible].sum(axis=1).argmin()]] = True
    empty = order[~counts[order].any(axis=1)]
    held[empty[: round(share * len(empty))]] = True
    return held


def _by_blocks(
    data: Dataset, share: float, random: np.random.Generator
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    grounds = [ground_of(image) for image in data.images]
    lengths = Boxes.concatenate(image.boxes for image in data.images).xywha[:, 2:4].max(axis=1)
    if not len(lengths):
        return list(data.images), []
    side = max(np.sqrt(shapely.area(grounds).sum() / BLOCKS), BLOCK_LENGTHS * np.median(lengths), 64)
    grids = [blocks(ground, side) for ground in grounds]
    counts = []
    for image, squares in zip(data.images, grids, strict=True):
        boxes, table = image.boxes[~image.boxes.difficult], np.zeros((len(squares), len(data.classes)), np.int64)
        objects, owners = shapely.STRtree(squares).query(shapely.points(boxes.xywha[:, :2]), "intersects")
        np.add.at(table, (owners, boxes.labels[objects]), 1)
        counts.append(table)
    held = np.split(_choose(np.concatenate(counts), share, random), np.cumsum(list(map(len, grids)))[:-1])
    train: list[LabelledImage] = []
    val: list[LabelledImage] = []
    for image, ground, squares, chosen in zip(data.images, grounds, grids, held, strict=True):
        if not chosen.any():
            train.append(image)
            continue
        # The border goes round the objects that it would cut, so each is whole on the side of its centre.
        aside, outlines = shapely.union_all(squares[chosen]), shapely.polygons(image.boxes.corners)
        theirs = shapely.intersects_xy(aside, *image.boxes.xywha[:, :2].T)
        cut = shapely.intersects(aside.boundary, outlines) & (shapely.area(outlines) > 0)
        aside = aside.difference(shapely.union_all(outlines[cut & ~theirs]))
        aside = aside.union(shapely.union_all(outlines[cut & theirs]))
        for images, area, own in (train, ground.difference(aside), ~theirs), (val, ground.intersection(aside), theirs):
            # An object of the other side that still reaches in must not pass for background.
            reaching = shapely.area(shapely.intersection(area, outlines[cut])) > 0.1 * shapely.area(outlines[cut])
            shown = own.copy()
            shown[cut] |= reaching
            boxes = replace(image.boxes, difficult=image.boxes.difficult | ~own)[shown]
            images += [replace(image, boxes=boxes, area=area)] if area.area else []
    return train, val


def _away_from(train: Sequence[LabelledImage], val: Sequence[LabelledImage]) -> list[LabelledImage]:
    """Take validation's ground out of the training rasters that overlap it on the map."""
    grids = {}
    for path in {str(image.path) for image in (*train, *val)}:
        with open_raster(path) as raster:
            grids[path] = raster.georeference

    def on_earth(image: LabelledImage) -> shapely.Geometry:
        grid = grids[str(image.path)]
        if grid is None:
            return shapely.Polygon()
        return shapely.make_valid(shapely.transform(ground_of(image), grid.to_lonlat if grid.crs else grid.to_map))

    held, kept = shapely.STRtree([on_earth(image) for image in val]), []
    for image in train:
        others = [i for i in held.query(on_earth(image), "intersects") if val[i].path != image.path]
        if others and (grid := grids[str(image.path)]):
            seen = shapely.transform(
                shapely.union_all(held.geometries[others]), lambda xy, g=grid: g.from_crs(xy, WGS84)
            )
            area = ground_of(image).difference(shapely.make_valid(seen))
            image = replace(image, area=area, boxes=on_ground(image.boxes, area))
        kept += [image] if image.area is None or image.area.area > 1 else []
    return kept
