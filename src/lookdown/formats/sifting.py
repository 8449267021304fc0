"""Telling the label files in a folder from its other files, and choosing among rival sets of them."""

import re
from collections import Counter, defaultdict
from pathlib import Path

from lookdown.formats.image_index import ImageIndex
from lookdown.formats.recognise import BLANK, FORMATS, LABEL_SUFFIXES, recognise
from lookdown.messages import some

NO_LABELS = re.compile(r"readme.*|licen[cs]e.*|(classes|labels|notes|requirements)\.\w+|.*\.aux\.xml", re.IGNORECASE)
HORIZONTAL = re.compile(r"horizontal|hbb|task2", re.IGNORECASE)
"""Marks the folder of upright boxes that DIOR and DOTA keep beside their oriented ones."""


def recognise_all(files: list[Path], index: ImageIndex) -> tuple[dict[Path, str], list[str]]:
    """Each label file's format, and the names of the text files that hold no labels."""
    groups: dict[tuple[tuple[str, ...], str], dict[Path, str | None]] = defaultdict(dict)
    for file in files:
        if (suffix := file.suffix.lower()) in LABEL_SUFFIXES:
            groups[file.parts[:-1], suffix][file] = recognise(file)
    kinds, strays = {}, []
    for (folder, suffix), group in groups.items():
        votes = Counter(kind for kind in group.values() if kind in FORMATS and FORMATS[kind].per_image)
        usual = votes.most_common(1)[0][0] if votes else {"labeltxt": "dota"}.get(folder[-1].lower())
        for file, kind in group.items():
            if kind in (None, BLANK) and NO_LABELS.fullmatch(file.name):
                continue
            # A damaged file goes to its neighbours' reader, which names the fault.
            if usual and (suffix == ".txt" if kind else folder[-1].lower() == "labeltxt" or index.named_like(file)):
                kind = usual
            if kind:
                kinds[file] = kind
            else:
                strays.append(file.name)
    if not any(kind in ("dota", "yolo", "ucas-aod") for kind in kinds.values()):
        kinds = {file: kind for file, kind in kinds.items() if kind != BLANK or index.named_like(file)}
    return kinds, strays


def choose_format(kinds: dict[Path, str], horizontal: bool) -> tuple[str, list[Path], list[str]]:
    """One format's files, where a split has several, and a note for each of the others."""
    present = sorted(FORMATS.keys() & kinds.values(), key=list(FORMATS).index) or ["dota"]
    # COCO and VOC state horizontal boxes, which are tighter than the bounds of oriented ones.
    kind = next((kind for kind in present if horizontal and kind in ("coco", "voc")), present[0])
    text = kind in ("dota", "yolo", "ucas-aod")
    files = [file for file, other in kinds.items() if other == kind or (other == BLANK and text)]
    notes = [
        f"Read the {FORMATS[kind].title} labels, not the {FORMATS[other].title} ones "
        f"({some((file.name for file in kinds if kinds[file] == other), 2)}). To read those, give their path."
        for other in present
        if other != kind
    ]
    marked = {folders for folders in {file.parts[-3:-1] for file in files} if any(map(HORIZONTAL.search, folders))}
    upright = {file for file in files if file.parts[-3:-1] in marked} if marked else set()
    if upright and {file.name for file in upright} & {file.name for file in files if file not in upright}:
        files = [file for file in files if (file in upright) == horizontal]
        notes.append(f"Of horizontal and oriented labels, the {'horizontal' if horizontal else 'oriented'} were read.")
    return kind, files, notes
