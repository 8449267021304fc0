"""Labels and areas drawn in a GIS, in any CRS, over one raster or many."""

from lookdown.formats.gis.areas import area_names, read_area
from lookdown.formats.gis.labels import read_gis

__all__ = ["area_names", "read_area", "read_gis"]
