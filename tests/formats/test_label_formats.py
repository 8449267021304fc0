"""Each format's conventions, against corners worked out by hand."""

import json

import numpy as np
import pytest
import shapely
from support import labelled as s
from support.labelled import COURT, LINE, SAMPLES, SHIP, expected, make, objects

from lookdown.errors import LookdownError
from lookdown.formats.labels.masks import run_corners, unpack
from lookdown.formats.read import read_dataset


def read(root, files, **options):
    return read_dataset(make(root, {"a.png": None} | files), **options)


SAVED = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("sample", SAMPLES)
def test_every_format_gives_the_same_objects_however_it_is_saved(tmp_path, sample, saved):
    format, files = SAMPLES[sample]
    data = read(tmp_path, {name: SAVED[saved](text) for name, text in files.items()})
    assert (data.format, data.oriented) == (format, True)
    assert [note[:23] for note in data.notes] == ["Objects with no outline"] * (sample == "coco")
    assert [(image.name, image.path) for image in data.images] == [("a", str(tmp_path / "a.png"))]
    assert objects(data) == expected(sample)


@pytest.mark.parametrize("sample", [name for name in SAMPLES if name != "hrsc2016"])
def test_accents_are_read_or_the_encoding_is_named(tmp_path, sample):
    files = {name: text.replace("ship", "bâteau") for name, text in SAMPLES[sample][1].items()}
    assert read(tmp_path, files).classes[0] == "bâteau"
    with pytest.raises(LookdownError, match="UTF-8"):
        read(tmp_path, {name: text.encode("cp1252") for name, text in files.items()})


def test_dota_headers_and_flags(tmp_path):
    corners = LINE.removesuffix("ship 0\n")
    tails = "ship 2", "ship", "ship 1", "boeing 737 0", "tennis  court\t0"
    text = "acquisition dates:2019\nImageSource:GF\ngsd:0.25\n" + "".join(f"{corners}{tail}\n" for tail in tails)
    data = read(tmp_path, {"a.txt": text, "b.txt": "gsd:null\n", "c.txt": "gsd:1.3e-06\n"}, need_images=False)
    assert data.classes == ("boeing 737", "ship", "tennis court")
    assert data.images[0].boxes.difficult.tolist() == [True, False, True, False, False]
    assert [image.resolution for image in data.images] == [0.25, None, None]


@pytest.mark.parametrize(
    "line",
    [
        "1 2 3 4 5 6 7 ship 0",
        "1 2 3 4 5 6 7 8",
        "1 2 3 4 5 6 7 8 9 ship 0",
        "1 2 3 4 5 6 7 nan ship 0",
        "1,5 2 3 4 5 6 7 8 ship 0",
        "1 2 3 4 5 6 7 8 ship 0.93",
        "1 2 3 4 5 6 7 8 ship 0 1 2 3 4 5 6 7 8 ship 0",
        "checked by Ann",
    ],
)
def test_a_bad_dota_line_is_named(tmp_path, line):
    with pytest.raises(LookdownError, match=r"a\.txt, line 3: "):
        read(tmp_path, {"a.txt": f"{LINE}\n{line}\n{LINE}"})


def test_a_yolo_corner_outside_the_image_keeps_its_shape(tmp_path):
    data = read(tmp_path, {"a.txt": "0 0.9 0.1 1.04 0.1 1.04 0.3 0.9 0.3\n", "classes.txt": "no\n"})
    assert objects(data) == [("no", [(180, 10), (180, 30), (208, 10), (208, 30)])]


def test_a_yolo_polygon_becomes_the_least_rectangle_and_a_box_has_no_orientation(tmp_path):
    data = read(tmp_path, {"a.txt": s.YOLO_LINE.strip() + " 0.5 0.5\n"})
    assert objects(data) == [("0", sorted(SHIP))]
    assert "called by number" in data.notes[0]
    assert not read(tmp_path, {"a.txt": "0 0.5 0.5 0.1 0.1\n"}).oriented


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0.5 0.5 0.1 0.1", "class 2 is not among the 2"),
        ("0 100 50 20 10", "100 is no share"),
        ("0 83 31 123 61 117 69 77 39", "123 is no share"),
        ("0 0.5 0.5 0.1 0.1 0.7", "a score or an angle"),
        ("0 0,5 0,5 0,1 0,1", "a number is expected in place of '0,5'"),
    ],
)
def test_ambiguous_yolo_lines_are_refused(tmp_path, line, cause):
    with pytest.raises(LookdownError, match=f"line 1: .*{cause}"):
        read(tmp_path, {"a.txt": line, "data.yaml": "names: {0: no, 1: yes}"})


def test_coco_with_sparse_ids_a_bow_tie_and_a_crowd(tmp_path):
    bow_tie = [value for index in (0, 2, 1, 3) for value in SHIP[index]]
    annotations = [
        {"segmentation": [bow_tie], "bbox": [78, 32, 44, 36]},
        {"category_id": 7, "segmentation": [[10, 20, 40, 20, 20, 30], [10, 60, 40, 60, 20, 50]], "iscrowd": 1},
        {"segmentation": []},
    ]
    data = read(tmp_path, {"x.json": s.coco(annotations)})
    assert objects(data) == expected("coco")
    assert shapely.Polygon(data.images[0].boxes.outlines[0]).area == 500
    assert data.images[0].boxes.difficult.tolist() == [False, True]
    assert data.notes == ("Skipped annotations with neither box nor outline (1): a",)
    upright = read_dataset(tmp_path, horizontal=True)
    assert upright.images[0].boxes.bounds.tolist() == [[78, 32, 122, 68], [10, 20, 40, 60]]
    assert not upright.oriented


def test_the_angle_that_cvat_adds_to_coco_and_voc(tmp_path):
    files = {"x.json": s.coco([{"bbox": [75, 45, 50, 10], "attributes": {"rotation": s.DEGREES}}])}
    box = s.tags(bndbox=s.tags(xmin=75, ymin=45, xmax=125, ymax=55))
    angle = s.tags(attributes=s.tags(attribute=s.tags(name="rotation", value=s.DEGREES)))
    assert objects(read(tmp_path / "coco", files)) == [("ship", sorted(SHIP))]
    assert objects(read(tmp_path / "voc", {"a.xml": s.voc(("ship", box + angle))})) == [("ship", sorted(SHIP))]


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"bbox": [1, 2, 3, 4, 0.5]}, "disagree on angles"),
        ({"bbox": [1, 2, 3, 4], "category_id": 4}, "no category has id 4"),
        ({"bbox": [1, 2, 3, 4], "image_id": 9}, "image 9 is not listed"),
    ],
)
def test_coco_faults_name_the_annotation(tmp_path, annotation, cause):
    with pytest.raises(LookdownError, match=f"annotation 1: .*{cause}"):
        read(tmp_path, {"x.json": s.coco([annotation])})


@pytest.mark.parametrize("seed", range(20))
def test_runs_span_the_hull_of_their_pixels(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 25, 7) + np.arange(7) % 2
    pixels = np.flatnonzero(np.repeat(np.arange(7) % 2, counts))
    squares = shapely.box(pixels // 9, pixels % 9, pixels // 9 + 1, pixels % 9 + 1)
    hull = shapely.MultiPoint(run_corners(counts.tolist(), 9)).convex_hull
    assert hull.equals(shapely.union_all(squares).convex_hull)


def test_masks_give_boxes(tmp_path):
    assert unpack("X1b02N") == [40, 18, 2, 16]
    columns = {"size": [100, 200], "counts": [1020, *[40, 60] * 30]}
    assert objects(read(tmp_path / "coco", {"x.json": s.coco([{"segmentation": columns}])})) == [
        ("ship", sorted(COURT))
    ]
    rows = '<mask label="ship" left="10" top="20" width="30" height="40" rle="0, 1200"/>'
    assert objects(read(tmp_path / "cvat", {"x.xml": s.cvat(rows)})) == [("ship", sorted(COURT))]


def test_other_shapes_of_cvat(tmp_path):
    shapes = (
        f'<ellipse label="ship" cx="100" cy="50" rx="25" ry="5" rotation="{s.DEGREES}"/>'
        '<polygon label="tennis court" points="10,20;40,20;40,60;25,60;10,60"/><points label="buoy" points="1,1"/>'
    )
    data = read(tmp_path, {"x.xml": s.cvat(shapes)})
    assert objects(data) == expected("cvat")
    assert data.notes == ("Skipped points shapes, which outline no object (1): a",)


def test_other_shapes_of_labelme(tmp_path):
    halves = [("ship", "polygon", [*SHIP[start : start + 2], (100, 50)], {"group_id": 4}) for start in (0, 2)]
    data = read(
        tmp_path, {"a.json": s.labelme(*halves, ("tank", "circle", [(20, 20), (23, 24)]), ("x", "point", [(1, 1)]))}
    )
    assert objects(data) == [("ship", sorted(SHIP)), ("tank", [(15, 15), (15, 25), (25, 15), (25, 25)])]
    assert len(data.notes) == 2


def test_label_studio_shapes_and_tasks_that_nobody_did(tmp_path):
    ellipse = {"x": 50, "y": 50, "radiusX": 12.5, "radiusY": 5, "rotation": s.DEGREES, "ellipselabels": ["ship"]}
    polygon = {"points": [(x / 2, y) for x, y in COURT]}
    regions = (1, "ellipselabels", ellipse), (2, "polygon", polygon), (2, "labels", {"labels": ["tennis court"]})
    tasks = [
        s.task(*regions, image="/data/local-files/?d=site%201/a.png"),
        s.task(image="b.png"),
        {"data": {"image": "c.png"}, "annotations": []},
    ]
    data = read(tmp_path, {"x.json": json.dumps(tasks), "a.png": None, "b.png": None, "c.png": None})
    assert [objects(data, index) for index in range(len(data.images))] == [expected("label-studio"), []]
    assert data.notes == ("Skipped images that nobody has annotated yet (1): c",)


@pytest.mark.parametrize(
    "text",
    [
        "image_path,xmin,ymin,xmax,ymax,label\na.png,10.5,20,40,60,=tree\nb.png,0,0,0,0,tree\n",
        "Label;Image Path;XMIN;YMIN;XMAX;YMAX\r\n'=tree;A.PNG;10,5;20;40;60\r\n;;;;;\r\n;b.png;;;;\r\n",
        'Plot 4\n\nfilename\txmin\tymin\txmax\tymax\tclass\n"C:\\x\\a.png"\t 10.5\t20\t40\t60\t=tree\n'
        "b\t0\t0\t0\t0\t\n",
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    data = read(tmp_path, {"x.csv": text, "b.png": None})
    assert [image.boxes.bounds.tolist() for image in data.images] == [[[10.5, 20, 40, 60]], []]
    assert (data.classes, data.oriented) == (("=tree",), False)


def test_csv_faults_say_how_to_settle_them(tmp_path):
    header = "image_path;xmin;ymin;xmax;ymax;species\n"
    with pytest.raises(LookdownError, match="--class-column"):
        read(tmp_path, {"x.csv": f"{header}a.png;1;2;3;4;oak\n"})
    assert read_dataset(tmp_path, class_column="Species").classes == ("oak",)
    with pytest.raises(LookdownError, match="line 2: the comma in 1,234 may mark decimals or thousands"):
        read(tmp_path, {"x.csv": f"{header}a.png;1;2;1,234;4;oak\n"}, class_column="species")


def test_xml_in_another_letter_case_is_not_taken_for_background(tmp_path):
    with pytest.raises(LookdownError, match="lower case"):
        read(tmp_path, {"a.xml": s.voc(s.UPRIGHT).replace("object>", "Object>")})
