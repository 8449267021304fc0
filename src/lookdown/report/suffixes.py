"""The endings of files to look at. They are apart from the drawing code, which is slow to import."""

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
PAGE_SUFFIXES = (".html", ".htm")
