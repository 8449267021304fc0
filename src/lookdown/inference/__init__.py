"""From a raster of any size to merged boxes. Nothing here needs torch but the runtime of that name."""
