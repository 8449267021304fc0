"""Finding images, splits and classes in folders as people and the public data sets lay them out."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import labelled as s
from support.labelled import LINE, YOLO_LINE, make, objects

from lookdown.errors import LookdownError
from lookdown.formats.read import has_validation, read_dataset, read_splits
from lookdown.imagery import open_raster


def names(data):
    return [image.name for image in data.images]


def paths(data, root):
    return [Path(image.path).relative_to(root).as_posix() for image in data.images]


def by_split(path, **options):
    return {split: names(data) for split, data in read_splits(path, **options).items()}


def test_images_are_found_whatever_their_names(tmp_path):
    images = ["a.jpg", "b.JPG", "c.v1.2.tif", "d e.png", unicodedata.normalize("NFD", "é.png"), "F.png"]
    labels = {f"labelTxt/{stem}.txt": LINE for stem in ("a", "b", "c.v1.2", "d e", "f")} | {"labelTxt/é.TXT": LINE}
    make(tmp_path, {f"images/{name}": None for name in images} | labels | {"labelTxt/._a.txt": b"\0\5\26\7"})
    for given in tmp_path, tmp_path / "labelTxt":
        data = read_dataset(given)
        assert (sorted(paths(data, tmp_path / "images")), data.notes) == (sorted(images), ())


def test_an_empty_file_is_background_and_a_missing_one_is_named(tmp_path):
    data = read_dataset(
        make(tmp_path, {"a.txt": LINE, "b.txt": "", "d.txt": LINE} | dict.fromkeys(["a.png", "b.png", "c.png"]))
    )
    assert [(image.name, len(image.boxes)) for image in data.images] == [("a", 1), ("b", 0)]
    assert [note.partition("(1): ")[2] for note in data.notes] == ["d.txt", "c.png"]
    assert names(read_dataset(tmp_path, need_images=False)) == ["a", "b", "d"]


def test_a_folder_assembled_from_links(tmp_path):
    make(tmp_path, {"all/1.png": None, "all/2.png": None, "mine/labelTxt/1.txt": LINE, "mine/README.txt": "Hello"})
    (tmp_path / "mine/images").symlink_to(tmp_path / "all")
    (tmp_path / "all/loop").symlink_to(tmp_path)
    (tmp_path / "all/gone.png").symlink_to(tmp_path / "nothing")
    data = read_dataset(tmp_path / "mine")
    assert paths(data, tmp_path) == ["mine/images/1.png"]
    assert len(data.notes) == 1


def test_images_elsewhere_must_be_named(tmp_path):
    make(tmp_path, {"test labels/deep/er/a.txt": LINE, "disk/train/a.png": None})
    with pytest.raises(LookdownError, match=r"No image was found .*a\.txt.* --images"):
        read_dataset(tmp_path / "test labels/deep/er")
    assert names(read_dataset(tmp_path / "test labels", images=tmp_path / "disk/train")) == ["a"]


def test_a_stray_note_is_named_but_a_damaged_label_file_is_an_error(tmp_path):
    make(tmp_path, {"a.txt": LINE, "a.png": None, "todo.txt": "check the harbour"})
    assert read_dataset(tmp_path).notes == ("Files in no known label format, not read (1): todo.txt",)
    with pytest.raises(LookdownError, match=r"todo\.txt, line 1"):
        read_dataset(make(tmp_path, {"todo.png": None}))


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.png": None}, "No labels were recognised"),
        ({"a.txt": LINE, "a.png": None, "a.jpg": None}, "could label any of"),
        ({"v1/a.txt": LINE, "v2/a.txt": LINE, "images/a.png": None}, "labelled twice"),
        ({"x.json": s.coco([]), "y.json": s.coco([]), "a.png": None}, "labelled twice"),
    ],
)
def test_what_is_ambiguous_is_an_error(tmp_path, files, cause):
    with pytest.raises(LookdownError, match=cause):
        read_dataset(make(tmp_path, files))


def test_classes_match_by_name(tmp_path):
    make(tmp_path, {"a.txt": LINE * 2 + LINE.replace("ship", "Ship") + LINE.replace("ship", "plane"), "b.txt": LINE})
    data = read_dataset(tmp_path, need_images=False)
    assert (data.classes, data.images[0].boxes.labels.tolist()) == (("plane", "ship"), [1, 1, 1, 0])
    assert "ship = Ship" in data.notes[0]
    kept = read_dataset(tmp_path, need_images=False, classes=["PLANE"])
    assert (kept.classes, [image.boxes.labels.tolist() for image in kept.images]) == (("plane",), [[0], []])
    with pytest.raises(LookdownError, match=r"'boat'.* plane, ship"):
        read_dataset(tmp_path, need_images=False, classes=["ship", "boat"])


def test_splits_with_the_same_file_names_are_never_mixed(tmp_path):
    files = {"train/labelTxt/1.txt": LINE, "train/labelTxt/2.txt": LINE, "Valid/labelTxt/2.txt": LINE * 2}
    make(tmp_path, files | dict.fromkeys(["train/images/1.png", "Valid/images/2.png"]))
    assert has_validation(tmp_path)
    assert not has_validation(tmp_path / "train")
    assert paths(read_dataset(tmp_path, split="train"), tmp_path) == ["train/images/1.png"]
    assert paths(read_dataset(tmp_path, split="val"), tmp_path) == ["Valid/images/2.png"]
    with pytest.raises(LookdownError, match="holds the splits"):
        read_dataset(tmp_path)


def test_yolo_with_a_stale_path_and_images_without_labels(tmp_path):
    settings = (
        "path: /home/someone/set\ntrain: ../train/images\nval: C:\\set\\valid\\images\ntest:\nnames: [ship, plane]\n"
    )
    files = {"obb.yaml": settings, "train/labels/a.txt": YOLO_LINE, "valid/labels/c.txt": "1 .5 .5 .1 .1"}
    make(tmp_path / "set", files | dict.fromkeys(["train/images/a.png", "train/images/b.png", "valid/images/c.png"]))
    for given in "set", "set/obb.yaml", "set/train", "set/train/labels":
        data = read_dataset(tmp_path / given, split="train")
        assert [objects(data, index) for index in range(len(data.images))] == [[("ship", sorted(s.SHIP))], []]
    assert read_dataset(tmp_path / "set", split="val").classes == ("plane",)


@pytest.mark.parametrize(
    "files",
    [
        {"labels/train/a.txt": YOLO_LINE, "labels/val/b.txt": YOLO_LINE, "classes.txt": "ship"},
        {
            "labels/a.txt": YOLO_LINE,
            "labels/b.txt": YOLO_LINE,
            "train.txt": "./images/a.png",
            "val.txt": "/x/images/b.png",
        }
        | {"data.yaml": "train: train.txt\nval: val.txt\nnames: [ship]"},
    ],
)
def test_validation_images_in_a_shared_folder_are_no_training_background(tmp_path, files):
    make(tmp_path, files | {"images/a.png": None, "images/b.png": None})
    assert by_split(tmp_path) == {"train": ["a"], "val": ["b"]}


def test_a_val_that_repeats_train_is_no_validation(tmp_path):
    make(
        tmp_path,
        {"data.yaml": "train: images\nval: images\nnames: [x]", "labels/a.txt": YOLO_LINE, "images/a.png": None},
    )
    assert by_split(tmp_path) == {"": ["a"]}


def test_coco_as_distributed(tmp_path):
    files = {f"annotations/instances_{split}2017.json": s.coco([{"bbox": [1, 2, 3, 4]}]) for split in ("train", "val")}
    make(tmp_path, files | {"train2017/a.png": None, "val2017/a.png": None})
    assert paths(read_dataset(tmp_path, split="train"), tmp_path) == ["train2017/a.png"]
    assert paths(read_dataset(tmp_path / "annotations/instances_val2017.json"), tmp_path) == ["val2017/a.png"]


def test_dota_as_distributed(tmp_path):
    folders = {"labelTxt-v1.0/labelTxt": 1, "labelTxt-v1.5/DOTA-v1.5_train": 2, "labelTxt-v1.5/DOTA-v1.5_train_hbb": 3}
    make(
        tmp_path,
        {f"train/{name}/P1.txt": LINE * n for name, n in folders.items()} | {"train/images/part1/P1.png": None},
    )
    with pytest.raises(LookdownError, match="labelled twice"):
        read_dataset(tmp_path, split="train")
    for folder, horizontal, count in (
        ("labelTxt-v1.0", False, 1),
        ("labelTxt-v1.5", False, 2),
        ("labelTxt-v1.5", True, 3),
    ):
        assert len(read_dataset(tmp_path / "train" / folder, horizontal=horizontal).images[0].boxes) == count


def test_dior_as_distributed(tmp_path):
    for stem, split, folder in ("1", "train", "trainval"), ("2", "val", "trainval"), ("3", "test", "test"):
        files = {
            f"Annotations/Horizontal Bounding Boxes/{stem}.xml": s.voc(s.UPRIGHT),
            f"Annotations/Oriented Bounding Boxes/{stem}.xml": s.voc(s.DIOR_SHIP, size=("", 0)),
            f"ImageSets/Main/{split}.txt": f"{stem}\r\n",
        }
        make(tmp_path, files | {f"JPEGImages-{folder}/{stem}.jpg": None})
    assert by_split(tmp_path) == {"train": ["1"], "val": ["2"], "test": ["3"]}
    assert names(read_dataset(tmp_path, split="trainval")) == ["1", "2"]
    assert objects(read_dataset(tmp_path, split="train")) == [("ship", sorted(s.SHIP))]
    test = read_dataset(tmp_path / "ImageSets/Main/test.txt", horizontal=True)
    assert (names(test), objects(test)) == (["3"], [("tennis court", sorted(s.COURT))])
    for listing in (tmp_path / "ImageSets/Main").iterdir():
        listing.unlink()
    assert by_split(tmp_path) == {"trainval": ["1", "2"], "test": ["3"]}


def test_hrsc2016_as_distributed(tmp_path):
    for stem, folder, split in ("1", "Train", "trainval"), ("2", "Test", "test"):
        for where in folder, "FullDataSet":
            make(tmp_path, {f"{where}/Annotations/{stem}.xml": s.HRSC, f"{where}/AllImages/{stem}.bmp": None})
        make(tmp_path, {f"ImageSets/{split}.txt": stem})
    assert by_split(tmp_path) == {"trainval": ["1"], "test": ["2"]}
    assert not has_validation(tmp_path)
    assert names(read_dataset(tmp_path, split="train")) == ["1"]
    data = read_dataset(tmp_path, split="val")
    assert (names(data), "test split was read" in data.notes[0]) == (["2"], True)
    assert names(read_dataset(tmp_path / "ImageSets/test.txt")) == ["2"]


def test_ucas_aod_as_distributed(tmp_path):
    files = {f"{folder}/P0001.txt": s.UCAS for folder in ("CAR", "PLANE")} | {"CAR/P0002.txt": s.UCAS}
    images = "CAR/P0001.png", "PLANE/P0001.png", "Neg/P0001.png", "Neg/P0002.png"
    data = read_dataset(make(tmp_path, files | dict.fromkeys(images)))
    assert names(data) == ["CAR_P0001", "PLANE_P0001"]
    assert [objects(data, index)[0][0] for index in (0, 1)] == ["car", "airplane"]
    assert read_dataset(tmp_path, horizontal=True).images[0].boxes.bounds.tolist() == [[78, 32, 122, 68]]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("tool", ["shows it upright", "ignores the tag", "yolo"])
def test_labels_lie_on_a_photo_with_an_exif_orientation(tmp_path, orientation, tool):
    stored = np.zeros((100, 200), np.uint8)
    stored[20:60, 10:40] = 255
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif, quality=100)
    with open_raster(tmp_path / "a.jpg") as raster:
        rows, columns = np.nonzero(raster.read(0, 0, 100, 200).pixels[..., 0] > 127)
    x0, y0, x1, y1 = shown = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    files = {
        "shows it upright": {
            "a.xml": s.voc(("x", s.tags(bndbox=s.tags(xmin=x0, ymin=y0, xmax=x1, ymax=y1))), size=(100, 200))
        },
        "ignores the tag": {"a.xml": s.voc(s.UPRIGHT)},
        "yolo": {"a.txt": f"0 {(x0 + x1) / 200} {(y0 + y1) / 400} {(x1 - x0) / 100} {(y1 - y0) / 200}"},
    }
    assert read_dataset(make(tmp_path, files[tool])).images[0].boxes.bounds[0] == pytest.approx(shown)


def test_an_image_resized_after_labelling_is_skipped_and_named(tmp_path):
    data = read_dataset(
        make(tmp_path, {"a.xml": s.voc(s.UPRIGHT), "a.png": (100, 50), "b.xml": s.voc(s.UPRIGHT), "b.png": None})
    )
    assert names(data) == ["b"]
    assert data.notes[0].endswith("a (200×100, but 100×50)")


def test_a_data_yaml_beside_dota_labels_does_not_make_them_yolo(tmp_path):
    files = {
        "data.yaml": "train: train/images\nnames: [ship]",
        "train/labelTxt/a.txt": LINE,
        "train/images/a.png": None,
    }
    assert objects(read_dataset(make(tmp_path, files))) == [("ship", sorted(s.SHIP))]


def test_ssdd_as_distributed_with_a_leak_in_its_lists(tmp_path):
    for stem, split in ("1", "train"), ("2", "test"):
        for ending in "", f"_{split}":
            make(
                tmp_path, {f"Annotations{ending}/{stem}.xml": s.voc(s.UPRIGHT), f"JPEGImages{ending}/{stem}.jpg": None}
            )
    make(tmp_path, {"ImageSets/Main/train.txt": "1\n", "ImageSets/Main/test.txt": "1\n2\n"})
    data = read_dataset(tmp_path, split="train")
    assert paths(data, tmp_path) == ["JPEGImages/1.jpg"]
    assert data.notes[1:] == ("Training images that are also listed for scoring, which flatters the scores (1): 1",)


@pytest.mark.parametrize(("name", "cause"), [("a.png", "is an image"), ("a.tar.gz", "Unpack"), ("a.json", "no known")])
def test_a_file_that_holds_no_labels(tmp_path, name, cause):
    with pytest.raises(LookdownError, match=cause):
        read_dataset(make(tmp_path, {name: "{}"}) / name)


@pytest.mark.parametrize("pattern", ["{site}/{kind}/1", "{kind}/{site}/1"])
def test_many_sites_with_the_same_file_names(tmp_path, pattern):
    for site in range(12):
        label, image = (pattern.format(site=site, kind=kind) for kind in ("labelTxt", "images"))
        make(tmp_path, {f"{label}.txt": LINE * site, f"{image}.png": None})
    counts = {image.name: len(image.boxes) for image in read_dataset(tmp_path).images}
    assert counts == {f"{site}_1": site for site in range(12)}
