"""Polygons from a layout file, and measurements of them that know nothing of photonics."""
