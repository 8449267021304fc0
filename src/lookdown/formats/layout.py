"""Which label files and images make up each split of a data set. No label file is parsed here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.formats import yolo_project
from lookdown.formats.dataset import counted
from lookdown.formats.folders import image_stem, images_around, only_images, walk
from lookdown.formats.image_index import ImageIndex
from lookdown.formats.names import class_key, split_of
from lookdown.formats.recognise import BLANK, FORMATS, TEXT_SUFFIXES, recognise
from lookdown.formats.sifting import choose_format, recognise_all
from lookdown.formats.split_lists import by_image_folder, is_split_list, leak_notes, listed_splits, listed_stems
from lookdown.imagery import IMAGE_SUFFIXES
from lookdown.messages import some


@dataclass(frozen=True)
class Part:
    """The files of one split."""

    format: str
    files: list[Path]
    index: ImageIndex
    images: list[Path]
    """Those that the split should label."""
    members: frozenset[str] | None = None
    """Where a list defines the split: its images' stems, as `class_key`s."""
    settings: Path | None = None
    """A YOLO data.yaml."""
    notes: list[str] = field(default_factory=list)
    elsewhere: frozenset[str] = frozenset()
    """The stems that other splits' files label. Such an image is not unlabelled, and least of all background."""


def find_parts(path: Path, images: Path | None = None, horizontal: bool = False) -> dict[str, Part]:
    """The splits under a folder, a label file, a data.yaml or a split list, by name; "" is a set without splits."""
    if path.suffix.lower() == ".gdb" or not path.exists():  # the latter is a layer, named as file.gpkg:layer
        return {"": Part("gis", [path], ImageIndex(()), [])}
    if path.is_file() and path.suffix.lower() not in yolo_project.SUFFIXES:
        return _from_file(path, images, horizontal)
    settings = path if path.is_file() else yolo_project.settings_in(path)
    if settings and not images and (listed := _from_yolo(settings)):
        return listed
    root = path.parent if path.is_file() else path
    files = list(walk(root))
    inside = only_images(files)
    index = _given(images) if images else ImageIndex(inside or images_around(root), given=False)
    lists = {file: file.stem.lower() for file in files if is_split_list(file)}
    kinds, strays = recognise_all([file for file in files if file not in lists] if lists else files, index)
    if not kinds:
        raise LookdownError(
            f"No labels were recognised in {path}{f' (looked at {some(strays)})' if strays else ''}. Give the folder "
            f"that holds both images and labels, in one of: {', '.join(kind.title for kind in FORMATS.values())}."
        )
    notes = [counted("Files in no known label format, not read", strays)] if strays else []
    depth = len(root.parts)
    groups: dict[str, dict[Path, str]] = defaultdict(dict)
    for file, kind in kinds.items():
        name = "" if kind == BLANK or FORMATS[kind].per_image else file.stem
        groups[split_of((*file.parts[depth:-1], name))][file] = kind
    _place_unsplit(groups, bool(lists), notes)
    parts = {}
    image_splits = [split_of(image.parts[depth:-1]) for image in inside]
    for split, group in groups.items():
        kind, chosen, remarks = choose_format(group, horizontal)
        own = [image for image, name in zip(inside, image_splits, strict=True) if split in ("", name)]
        others = frozenset(_key(file) for other in groups.values() if other is not group for file in other)
        own = index.images if images and not split else own
        parts[split] = Part(kind, chosen, index, own, None, settings, notes + remarks, others)
    if list(parts) == [""] and (members := listed_splits(lists) or by_image_folder(inside, image_splits)):
        return _divide(parts[""], members)
    return parts


def join(first: Part, second: Part) -> Part:
    """Two splits as one, as the papers train on train and val together."""
    index = first.index if first.index is second.index else ImageIndex(first.index.images + second.index.images)
    members = first.members | second.members if first.members and second.members else None
    files, notes = list(dict.fromkeys(first.files + second.files)), list(dict.fromkeys(first.notes + second.notes))
    return replace(first, files=files, index=index, images=first.images + second.images, members=members, notes=notes)


def _given(images: Path) -> ImageIndex:
    return ImageIndex(only_images(walk(images)) if images.is_dir() else [images])


def _near(folder: Path) -> Iterator[Path]:
    """A generator, as the folder may be a whole home directory that a file with exact paths has no need of."""
    yield from only_images(walk(folder, strict=False)) or images_around(folder)


def _key(label: Path) -> str:
    return class_key(image_stem(label.stem))


def _from_file(path: Path, images: Path | None, horizontal: bool) -> dict[str, Part]:
    if is_split_list(path):
        root = next((parent.parent for parent in path.parents[:2] if parent.name.lower() == "imagesets"), path.parent)
        parts = list(find_parts(root, images, horizontal).values())
        files = list(dict.fromkeys(file for part in parts for file in part.files))
        notes = [note for note in parts[0].notes if "split list" not in note]
        return {
            "": _restrict(replace(parts[0], files=files, images=parts[0].index.images, notes=notes), listed_stems(path))
        }
    if (suffix := path.suffix.lower()) in IMAGE_SUFFIXES:
        raise LookdownError(f"{path} is an image. Give its labels as the data, and the image with --images.")
    if suffix in (".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise LookdownError(f"{path} is an archive. Unpack it, and give the folder.")
    kind = recognise(path) or ("gis" if suffix not in TEXT_SUFFIXES else None)
    if kind is None:
        raise LookdownError(
            f"{path} is in no known label format ({', '.join(kind.title for kind in FORMATS.values())}). "
            "Check that it is whole, and that a CSV has the columns image_path, xmin, ymin, xmax, ymax and label."
        )
    near = ImageIndex(_near(path.parent), given=False)
    kind = "dota" if kind == BLANK else kind
    members = frozenset([_key(path)]) if FORMATS[kind].per_image else None
    return {"": Part(kind, [path], _given(images) if images else near, [], members)}


def _from_yolo(settings: Path) -> dict[str, Part]:
    """The splits of a data.yaml; none if it leads to no YOLO labels, as Roboflow also puts one beside DOTA files."""
    splits = yolo_project.split_images(settings)
    if "val" in splits and splits["val"] == splits.get("train"):  # trainers insist on a val, so it repeats train
        del splits["val"]
        splits = {"": splits["train"]} if len(splits) == 1 else splits
    labels = {split: yolo_project.label_files(images) for split, images in splits.items()}
    kinds = (recognise(file) for files in labels.values() for file in files)
    if next((kind for kind in kinds if kind in FORMATS), "yolo") != "yolo":
        return {}
    absent = [split for split in splits if not labels[split] and split != "test"]
    notes = [counted(f"Splits of {settings.name} whose images or labels were not found", absent)] if absent else []
    splits = {split: images for split, images in splits.items() if labels[split]}
    notes += leak_notes({split: set(map(str, images)) for split, images in splits.items()})
    stems = {split: frozenset(class_key(image.stem) for image in images) for split, images in splits.items()}
    parts = {}
    for split, images in splits.items():  # splits that are lists of images share their folder of labels
        others = frozenset().union(*(stems[other] for other in splits if other != split)) - stems[split]
        files = [file for file in labels[split] if _key(file) not in others]
        present = [image for image in images if image.exists()]
        members = stems[split].union(map(_key, files))
        parts[split] = Part("yolo", files, ImageIndex(present, given=False), present, members, settings, notes)
    return parts


def _place_unsplit(groups: dict[str, dict[Path, str]], listed: bool, notes: list[str]) -> None:
    """Settle the labels that lie in no split's folder, where others do."""
    if "" in groups and len(groups) > 1:
        loose = groups.pop("")
        if listed:  # HRSC2016 has the whole set with its lists, and copies in Train/ and Test/
            notes.append(f"The split lists were followed, not the folders of the splits {some(groups)}.")
            groups.clear()
            groups[""] = loose
        elif set(groups) == {"train"}:  # such as train-station/ beside harbor/
            groups[""] = loose | groups.pop("train")
        elif groups.keys().isdisjoint(("train", "trainval")):
            groups["train"] = loose
        else:
            notes.append(counted("Label files that lie in no split, not read", [file.name for file in loose]))


def _divide(whole: Part, members: dict[str, frozenset[str]]) -> dict[str, Part]:
    listed = frozenset().union(*members.values())
    loose = [file.name for file in whole.files if _key(file) not in listed]
    if loose and FORMATS[whole.format].per_image:
        whole.notes.append(counted("Label files that are in no split list, not read", loose))
    whole.notes.extend(leak_notes(members))
    return {split: _restrict(whole, stems) for split, stems in members.items()}


def _restrict(part: Part, stems: frozenset[str]) -> Part:
    per_image = FORMATS[part.format].per_image
    files = [file for file in part.files if not per_image or _key(file) in stems]
    return replace(part, files=files, images=[i for i in part.images if class_key(i.stem) in stems], members=stems)
