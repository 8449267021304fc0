"""Writing labels, so that the output can be opened in a labelling tool or trained on as it is."""

import filecmp
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.files import atomic
from lookdown.formats.dataset import Dataset
from lookdown.formats.folders import absolute
from lookdown.formats.labels import coco, cvat, dota, labelme, voc, yolo
from lookdown.formats.labels.page import Page, Style
from lookdown.formats.names import class_key
from lookdown.formats.staging import staged
from lookdown.imagery import image_size
from lookdown.imagery.opening import is_gdal_name

PER_IMAGE: dict[str, tuple[Callable[[Page, Style], str], str, str]] = {  # writer, label's path, folder of images
    "dota": (dota.write, "labelTxt/{}.txt", "images"),
    "yolo": (yolo.write, "labels/{}.txt", "images"),
    "voc": (voc.write, "Annotations/{}.xml", "JPEGImages"),
    "labelme": (labelme.write, "{}.json", ""),
}
ONE_FILE: dict[str, tuple[Callable[[Iterable[Page], Style], Iterator[str]], str]] = {
    "coco": (coco.write, ".json"),
    "cvat": (cvat.write, ".xml"),
}
LABEL_FORMATS = (*PER_IMAGE, *ONE_FILE)
SIDECARS = (".tfw", ".jgw", ".pgw", ".wld", ".prj", "{}w", "{}.aux.xml", "{}.ovr", "{}.msk")


def is_one_file(out: Path, format: str) -> bool:
    """Whether `out` names the file itself. Otherwise it is a folder."""
    return format in ONE_FILE and out.suffix.lower() == ONE_FILE[format][1]


def pages_of(data: Dataset) -> Iterator[Page]:
    for image in data.images:
        size = image_size(image.path) if image.path else image.size
        yield Page(image.name, image.path, size, image.boxes, image.resolution)


def write_labels(splits: Mapping[str, Iterable[Page]], style: Style, out: Path, format: str) -> None:
    """Write pages by split ("" for no split), one at a time. Nothing appears under `out` until all are written.

    A folder gets links to the images beside their labels; a single file names them by relative paths.
    """
    if is_one_file(out, format):
        (pages,) = splits.values()
        with atomic(out) as scratch:
            _write_file(pages, style, scratch, out.parent, format)
        return
    with staged(out) as stage:
        for split, pages in splits.items():
            if format in ONE_FILE:
                _write_file(pages, style, stage / f"{split or 'annotations'}{ONE_FILE[format][1]}", out, format)
            else:
                _write_folder(pages, style, stage / split, out / split, format)
        if format == "yolo":
            import yaml

            # Trainers insist on both keys.
            folders = {split: f"{split}/images" for split in splits if split} or {"train": "images", "val": "images"}
            settings = yaml.safe_dump({**folders, "names": dict(enumerate(style.classes))}, allow_unicode=True)
            (stage / "data.yaml").write_text(settings, "utf-8")


def _write_file(pages: Iterable[Page], style: Style, file: Path, folder: Path, format: str) -> None:
    def seen_from_folder(page: Page) -> Page:
        if not page.image or is_gdal_name(page.image):
            return page
        try:
            return replace(page, image=Path(os.path.relpath(page.image, folder)).as_posix())
        except ValueError:  # on another drive
            return replace(page, image=str(absolute(page.image)))

    with file.open("w", encoding="utf-8", errors="xmlcharrefreplace") as stream:
        stream.writelines(ONE_FILE[format][0](map(seen_from_folder, pages), style))


def _write_folder(pages: Iterable[Page], style: Style, folder: Path, final: Path, format: str) -> None:
    write, pattern, images = PER_IMAGE[format]
    for needed in (folder / pattern).parent, folder / images:
        needed.mkdir(parents=True, exist_ok=True)
    taken = set()
    for page in pages:
        name = re.sub(r"^\.|^$|[/\\\0]", "_", page.name)
        if class_key(name) in taken:
            raise LookdownError(f"Two images are called {name}, so they would share a label file. Rename one.")
        taken.add(class_key(name))
        if page.image and not is_gdal_name(page.image) and (source := absolute(page.image)).is_file():
            for suffix in source.suffix, *(pattern.format(source.suffix) for pattern in SIDECARS):
                if (file := source.with_name(source.stem + suffix)).exists():
                    _link(file, folder / images / f"{name}{suffix}", final / images / f"{name}{suffix}")
            page = replace(page, image=name + source.suffix)
        (folder / pattern.format(name)).write_text(write(page, style), "utf-8", "xmlcharrefreplace")


def _link(source: Path, link: Path, final: Path) -> None:
    """Make `link`, which will move to `final`. An image that lies there is never replaced."""
    if final.exists() and not final.is_symlink():
        if filecmp.cmp(source, final):
            return
        raise LookdownError(f"{final} is another image of that name. Choose another --out.")
    try:
        link.symlink_to(source.resolve())
    except FileExistsError:
        pass
    except OSError:  # Windows, or a file system without links
        shutil.copyfile(source, link)
