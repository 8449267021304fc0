"""What surrounds YOLO label files: data.yaml, lists of class names, and the rule that leads from image to label."""

import re
from itertools import islice
from pathlib import Path
from typing import Any

from lookdown.errors import LookdownError
from lookdown.formats import limits
from lookdown.formats.folders import LEVELS_UP, absolute, children, only_images, walk
from lookdown.formats.labels.load import Place, load_text, load_yaml
from lookdown.formats.names import split_of

SUFFIXES = (".yaml", ".yml")
NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "classes.names", "labels.txt")
NAMES_KEY = re.compile(r"""(^|[{,]) {0,8}["']?names["']? ?:""", re.IGNORECASE | re.MULTILINE)
"""Other programs' YAML files are not parsed."""
EXPECTED = "a data.yaml has names (a list, or numbers with names), and train and val (folders or lists of images)"


def settings_in(folder: Path) -> Path | None:
    """The folder's YAML file that lists classes, whatever it is called."""
    files = [folder / entry.name for entry in children(folder) if entry.name.lower().endswith(SUFFIXES)]
    found = [file for file in files if file.is_file() and "names" in _settings(file)]
    if len(found) > 1:
        raise LookdownError(f"Both {found[0]} and {found[1].name} describe a data set. Give one of them as the data.")
    return found[0] if found else None


def _settings(path: Path) -> dict[str, Any]:
    document = load_yaml(path) if NAMES_KEY.search(load_text(path, limits.SETTINGS_BYTES)) else None
    return {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}


def class_names(folder: Path, settings: Path | None) -> dict[int, str] | None:
    """Class names by number, from `settings` or else the nearest data.yaml or classes.txt at or above `folder`."""
    for parent in islice((folder, *folder.parents), LEVELS_UP + 1):
        if settings := settings or settings_in(parent):
            with Place(settings, EXPECTED):
                document = _settings(settings)
                if "kpt_shape" in document:
                    raise LookdownError(f"{settings} describes key points. Export boxes or polygons.")
                if isinstance(names := document["names"], str):
                    raise ValueError("names is no list")
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): name.strip() for number, name in pairs}
        for listing in (parent / name for name in NAME_LISTS):
            if listing.is_file():
                return dict(enumerate(Place(listing, "").lines(limits.SETTINGS_BYTES)))
    return None


def split_images(settings: Path) -> dict[str, list[Path]]:
    """The images of each split that a data.yaml gives. Only those of train must be there."""
    document, splits = _settings(settings), {}
    with Place(settings, EXPECTED):
        for key, value in document.items():
            if key not in ("train", "val", "valid", "validation", "test") or value in ("", "null", "~"):
                continue
            split = split_of((key,))
            images = []
            for entry in dict.fromkeys([value] if isinstance(value, str) else value):
                if found := _locate(entry, settings.parent, document.get("path", "")):
                    images += only_images(walk(found)) if found.is_dir() else _listed_images(found, settings.parent)
                elif split == "train":
                    raise LookdownError(f"{settings}: train is {entry}, which is not in {settings.parent}. Correct it.")
            splits[split] = list(dict.fromkeys(images))
    return splits


def _locate(entry: str, folder: Path, base: str = "") -> Path | None:
    """Where a path leads. Exports keep their author's paths, so the longest tail that exists here is tried too."""
    parts = [part for part in entry.replace("\\", "/").split("/") if part not in ("", ".")][-32:]
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts) or 1) if ".." not in parts[start:]]
    stated = [folder / base.replace("\\", "/") / "/".join(parts), folder / entry]
    # The copy beside the file comes first: `path` may still lead to the original.
    near = tails[:1] if not Path(entry).is_absolute() else []
    paths = map(absolute, (*near, *stated, *tails))
    try:
        return next((path for path in paths if path.name and path.exists()), None)  # a whole disk is no data set
    except OSError:
        return None


def _listed_images(listing: Path, folder: Path) -> list[Path]:
    with Place(listing, "each line is the path of an image") as place:
        found = [_locate(line, listing.parent) or _locate(line, folder) or Path(line) for line in place.lines()]
        return [absolute(listing.parent / image) for image in found]


def label_files(images: list[Path]) -> list[Path]:
    """The text files where YOLO expects these images' labels: under labels/ in place of images/, else beside them."""
    files = []
    for folder in dict.fromkeys(image.parent for image in images):
        parts = list(folder.parts)
        if last := max((index for index, part in enumerate(parts) if part.lower() == "images"), default=0):
            above = Path(*parts[:last])
            parts[last] = next((entry.name for entry in children(above) if entry.name.lower() == "labels"), parts[last])
        if (labels := Path(*parts) if Path(*parts).is_dir() else folder).is_dir():
            files += [labels / entry.name for entry in children(labels) if entry.name.lower().endswith(".txt")]
    return [file for file in files if file.name not in NAME_LISTS and file.is_file()]
