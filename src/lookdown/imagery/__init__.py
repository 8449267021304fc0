"""Images of every kind as 8-bit windows: photos, arrays and whatever GDAL opens."""

from lookdown.imagery.georeference import Georeference
from lookdown.imagery.opening import IMAGE_SUFFIXES, image_size, open_for, open_raster
from lookdown.imagery.raster import Patch, Raster

__all__ = ["IMAGE_SUFFIXES", "Georeference", "Patch", "Raster", "image_size", "open_for", "open_raster"]
