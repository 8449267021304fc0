"""Laying a layer over a raster, and saying why they do not meet."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import shapely
from rasterio.crs import CRS

from lookdown.errors import LookdownError
from lookdown.formats.gis.layer import Layer, Shapes
from lookdown.geometry import Floats, Indices
from lookdown.imagery import Georeference
from lookdown.imagery.georeference import crs_name, reproject


class Frame(Protocol):
    """What placing needs of a raster."""

    @property
    def name(self) -> str: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def georeference(self) -> Georeference | None: ...


def grid_of(layer: Layer, frame: Frame) -> Georeference:
    """What turns the layer's coordinates into the frame's pixels."""
    if frame.georeference and not layer.in_pixels:
        return frame.georeference
    return Georeference(None, (1, 0, 0, 0, -1 if layer.below_axis else 1, 0))


def outline(frame: Frame) -> shapely.Polygon:
    """The frame's border in pixels, with enough points to bend in another CRS."""
    return shapely.box(0, 0, frame.width, frame.height).segmentize(max(frame.width, frame.height) / 16)


def extent(layer: Layer, frame: Frame) -> Floats | None:
    """The frame's x0, y0, x1, y1 in the layer's coordinates; None if that CRS does not reach it."""
    grid = grid_of(layer, frame)
    points = grid.to_map(shapely.get_coordinates(outline(frame)))
    if layer.crs and grid.crs:
        try:
            points = reproject(points, grid.crs, layer.crs)
        except LookdownError:
            return None
        if _in_degrees(layer) and np.ptp(points[:, 0]) > 180:  # around a pole or on the antimeridian
            return np.array([-180, points[:, 1].min(), 180, points[:, 1].max()])
    return np.array([*points.min(axis=0), *points.max(axis=0)])


def place(layer: Layer, frame: Frame, among: Indices | None = None, *, clip: bool = False) -> tuple[Indices, Shapes]:
    """The features that may meet the frame, or else those given, and their shapes in its pixels.

    `clip` is for large polygons: they are cut to the frame, and their edges bend as the projections have it.
    """
    if (bounds := extent(layer, frame)) is None:
        return np.empty(0, np.int64), np.empty(0, object)
    size = float((bounds[2:] - bounds[:2]).max())
    window = shapely.box(*bounds + np.array([-0.01, -0.01, 0.01, 0.01]) * size)
    found, grid = np.sort(layer.tree.query(window)) if among is None else among, grid_of(layer, frame)
    shapes = layer.shapes[found]
    if clip:
        shapes = shapely.segmentize(shapely.intersection(mended(shapes), window), size / 64)
    try:
        shapes = shapely.transform(shapes, lambda points: grid.from_crs(points, layer.crs))
    except LookdownError as error:
        raise LookdownError(f"{layer.path} has a stray corner, or the wrong CRS. {error}") from error
    return found, shapely.intersection(mended(shapes), outline(frame).envelope) if clip else shapes


def mended(shapes: Shapes) -> Shapes:
    """Valid polygons, however their edges crossed."""
    return np.asarray(shapely.make_valid(shapes, method="structure", keep_collapsed=False), object)


def missed(layer: Layer, frames: Sequence[Frame]) -> LookdownError:
    """The error for a layer that meets none of the frames, with both extents and the likely cause."""
    frame, ours = frames[0], shapely.total_bounds(layer.shapes)
    grid, theirs = frame.georeference or Georeference(None), extent(layer, frame)
    own = grid.to_map(shapely.get_coordinates(outline(frame)))
    covered = np.array([*own.min(axis=0), *own.max(axis=0)])
    system = crs_name(grid.crs) if frame.georeference else "pixels"
    where = f"{_span(covered)} ({system})"
    if theirs is not None and grid.crs and layer.crs and not np.allclose(theirs, covered):
        where += f", which is {_span(theirs)} in the layer's CRS"
    if not frame.georeference:
        cause = "The image has no georeference. Give the georeferenced raster, or draw in its pixels."
    elif theirs is not None and shapely.box(*ours[[1, 0, 3, 2]]).intersects(shapely.box(*theirs)):
        cause = "Its x and y seem swapped: longitude or easting comes first (in QGIS, Swap X and Y coordinates)."
    elif _in_degrees(layer) and (np.abs(ours) > [360, 90, 360, 90]).any():
        cause = (
            "These are projected coordinates, but a GeoJSON without a `crs` member means degrees of WGS 84. "
            f"Assign the right CRS, such as with: ogr2ogr -a_srs {system} fixed.gpkg FILE"
        )
    elif layer.crs is None or grid.crs is None:
        cause = "One of them has no CRS (a Shapefile's is in its .prj). Assign it."
    else:
        cause = "Either a CRS is wrongly assigned, or this is other imagery: give the right one with --images."
    others = f" (the first of {len(frames)} images)" if len(frames) > 1 else ""
    return LookdownError(
        f"{layer.path} does not overlap the imagery. It covers {_span(ours)} ({crs_name(layer.crs)}), "
        f"while {frame.name}{others} covers {where}. {cause}"
    )


def _span(bounds: Floats) -> str:
    return "x {0:.9g} to {2:.9g}, y {1:.9g} to {3:.9g}".format(*bounds)


def _in_degrees(layer: Layer) -> bool:
    return bool(layer.crs and CRS.from_user_input(layer.crs).is_geographic)
