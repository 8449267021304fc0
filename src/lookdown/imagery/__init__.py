"""Rasters, their radiometry and their place on the map."""
