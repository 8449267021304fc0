"""From an image's pixels to the map and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookdown.errors import LookdownError
from lookdown.geometry import transform_points

Points = NDArray[np.float64]
WGS84 = "EPSG:4326"
_RADIUS, _ECCENTRICITY_SQUARED = 6378137.0, 0.00669437999014


@dataclass(frozen=True)
class Georeference:
    """Where an image lies. Coordinates are (..., 2), always easting or longitude first; pixel (0, 0) is a corner."""

    crs: str | None
    """Anything that GDAL takes, such as "EPSG:32633" or WKT; None where a world file gives a grid and no more."""
    transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)
    """(a, b, c, d, e, f): map x = a·column + b·row + c, map y = d·column + e·row + f."""
    control_points: tuple[tuple[float, float, float, float], ...] = ()
    """(column, row, map x, map y). If there are any, GDAL's polynomial through them replaces `transform`."""

    @classmethod
    def of(cls, data: Any, crs: Any) -> "Georeference | None":
        """That of an open rasterio dataset: its grid in `crs`, else its control points, else its sensor model."""
        from rasterio.transform import RPCTransformer

        if not data.transform.is_identity and not data.transform.is_degenerate:
            return cls(_on_earth(crs), tuple(data.transform)[:6])
        points, crs = data.gcps
        if len(points) >= 3:
            return cls(_on_earth(crs), control_points=tuple((p.col, p.row, p.x, p.y) for p in points))
        if data.rpcs:
            columns, rows = np.linspace(0, 1, 5)[np.indices((5, 5)).reshape(2, -1)] * [[data.width], [data.height]]
            with RPCTransformer(data.rpcs) as sensor:
                x, y = sensor.xy(rows, columns, zs=np.full(25, data.rpcs.height_off), offset="ul")
            return cls(WGS84, control_points=tuple(zip(columns, rows, x, y, strict=True)))
        return None

    def to_map(self, pixels: ArrayLike) -> Points:
        """Pixels to coordinates in `crs`."""
        points = np.asarray(pixels, np.float64)
        if self.control_points:
            return self._polynomial(points, forward=True)
        return transform_points(points, np.reshape(self.transform, (2, 3)))

    def to_pixels(self, coordinates: ArrayLike) -> Points:
        """Coordinates in `crs` to pixels."""
        points = np.asarray(coordinates, np.float64)
        if self.control_points:
            pixels = first = self._polynomial(points, forward=False)
            for _ in range(3):  # GDAL fits each direction on its own; this makes one the other's inverse
                pixels = pixels + first - self._polynomial(self.to_map(pixels), forward=False)
            return pixels
        matrix = np.reshape(self.transform, (2, 3))
        return np.asarray((points - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T)

    def to_lonlat(self, pixels: ArrayLike) -> Points:
        """Pixels to WGS 84 longitude and latitude. Needs a `crs`."""
        return reproject(self.to_map(pixels), self.crs, WGS84)

    def from_crs(self, coordinates: ArrayLike, crs: str | None) -> Points:
        """Coordinates in any CRS to pixels. If either CRS is unknown, they are taken to be the same."""
        return self.to_pixels(reproject(coordinates, crs, self.crs) if crs and self.crs else coordinates)

    def resolution_at(self, column: float, row: float) -> float | None:
        """The side in metres of a square with the ground area of that pixel; None without a `crs`."""
        from rasterio.crs import CRS

        if self.crs is None:
            return None
        pixels = np.array([[0, 0], [1, 0], [0, 1]]) + np.array([column, row])
        lonlat = self.to_lonlat(pixels)
        ground = float(abs(np.linalg.det(metres_between(lonlat[0], lonlat[1:]))) ** 0.5)
        if (crs := CRS.from_user_input(self.crs)).is_projected:
            mapped = self.to_map(pixels)
            nominal = float(abs(np.linalg.det(mapped[1:] - mapped[0])) ** 0.5 * crs.linear_units_factor[1])
            if abs(nominal - ground) < 0.002 * ground:  # so that a 10 cm UTM grid is 10 cm all over its zone
                ground = nominal
        return float(f"{ground:.6g}") or None

    def _polynomial(self, points: Points, *, forward: bool) -> Points:
        from rasterio.control import GroundControlPoint
        from rasterio.transform import GCPTransformer

        if not points.size:
            return points
        first, second = points.reshape(-1, 2).T
        with GCPTransformer([GroundControlPoint(row, col, x, y) for col, row, x, y in self.control_points]) as fit:
            pair = fit.xy(second, first, offset="ul") if forward else fit.rowcol(first, second, op=float)[::-1]
        return np.stack(pair, axis=-1).reshape(points.shape)


def _on_earth(crs: Any) -> str | None:
    return str(crs.to_wkt(version="WKT2_2019")) if crs and (crs.is_projected or crs.is_geographic) else None


def crs_name(crs: str | None) -> str:
    """A CRS as people know it, such as "EPSG:32633"."""
    from rasterio.crs import CRS

    if crs is None:
        return "no CRS"
    code = CRS.from_user_input(crs).to_authority()
    return ":".join(code) if code else crs.split('"')[1] if '"' in crs else crs


def same_crs(first: str | None, second: str | None) -> bool:
    from rasterio.crs import CRS

    return first == second or bool(first and second and CRS.from_user_input(first) == CRS.from_user_input(second))


def reproject(coordinates: ArrayLike, source: str | None, target: str | None) -> Points:
    """Coordinates (..., 2) from one CRS to another. Raises LookdownError if any has no place in either."""
    import rasterio.warp
    from rasterio._err import CPLE_BaseError

    points = np.asarray(coordinates, np.float64)
    if not points.size or source == target:
        return points
    try:
        with rasterio.Env():
            moved = rasterio.warp.transform(source, target, *points.reshape(-1, 2).T.tolist())
        if not np.isfinite(result := np.array(moved).T.reshape(points.shape)).all():
            raise ValueError("they lie outside it")
    except (CPLE_BaseError, ValueError) as error:
        x, y = max(points.reshape(-1, 2).tolist(), key=lambda point: abs(point[0]) + abs(point[1]))
        raise LookdownError(
            f"Cannot convert coordinates such as ({x:.8g}, {y:.8g}) from {crs_name(source)} to {crs_name(target)}: "
            f"{error}. Check the file's CRS."
        ) from error
    return result


def metres_between(start: Points, end: Points) -> Points:
    """Metres east and north from one longitude and latitude to another nearby."""
    latitude = np.radians((start[..., 1] + end[..., 1]) / 2)
    flattened = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    east = np.radians((end[..., 0] - start[..., 0] + 180) % 360 - 180) * np.cos(latitude) / flattened**0.5
    north = np.radians(end[..., 1] - start[..., 1]) * (1 - _ECCENTRICITY_SQUARED) / flattened**1.5
    return np.stack([_RADIUS * east, _RADIUS * north], axis=-1)
