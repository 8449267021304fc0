"""Ways to look at what `detect` found: a page to pan and zoom, and a notebook's display."""
