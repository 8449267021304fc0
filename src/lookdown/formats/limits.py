"""The largest labels that are read. Each limit lies well above the largest public data sets."""

from lookdown.errors import LookdownError

MEGABYTE = 2**20
COLLECTION_BYTES = 1024 * MEGABYTE
"""A file that labels many images: COCO, CVAT, Label Studio, CSV."""
IMAGE_LABEL_BYTES = 256 * MEGABYTE
"""A file that labels one image, or lists a split."""
SETTINGS_BYTES = MEGABYTE
"""A YOLO data.yaml or list of class names."""
NESTING = 100
"""Levels of XML, JSON or YAML that are always read. Label formats use fewer than ten."""
OBJECTS_PER_IMAGE = 1_000_000
CLASSES = 10_000
NAME_LENGTH = 200
COORDINATE = 1e9


def too_deep(source: object) -> LookdownError:
    return LookdownError(f"{source} is nested more than {NESTING} levels deep, so it is no label file.")
