"""Tiny labelled folders, written by hand in each tool's own words.

Every sample labels the 200×100 image `a` with a "ship" whose corners are `SHIP` and, where the format has class names,
an upright "tennis court" with the corners `COURT`.
"""

import json
import math

import numpy as np
from PIL import Image

# 50 by 10 about (100, 50), turned clockwise so that its long side runs along (4, 3).
SHIP = [(83, 31), (123, 61), (117, 69), (77, 39)]
COURT = [(10, 20), (40, 20), (40, 60), (10, 60)]
RADIANS = math.atan2(3, 4)
DEGREES = math.degrees(RADIANS)
LINE = "83 31 123 61 117 69 77 39 ship 0\n"
YOLO_LINE = "0 0.415 0.31 0.615 0.61 0.585 0.69 0.385 0.39\n"


def make(root, files):
    """Write text or bytes. None or (width, height) makes an image, whose pixels depend on its name."""
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            colour = np.random.default_rng(list(name.encode())).integers(0, 256, 3)
            Image.new("RGB", content or (200, 100), tuple(colour.tolist())).save(path)
    return root


def objects(data, index=0):
    """An image's objects as (class, corners to 0.01 px), in an order that no format changes."""
    boxes = data.images[index].boxes
    outlines = (sorted(map(tuple, outline)) for outline in boxes.outlines.round(2).tolist())
    return sorted(zip((data.classes[label] for label in boxes.labels), outlines, strict=True))


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>\n" for tag, value in values.items())


def voc(*shapes, size=(200, 100), image="a.png"):
    body = "".join(tags(object=tags(name=name) + shape) for name, shape in shapes)
    return tags(annotation=tags(filename=image, size=tags(width=size[0], height=size[1])) + body)


def coco(annotations, images=("a.png",), categories=((3, "ship"), (7, "tennis court"))):
    return json.dumps(
        {
            "images": [{"id": i, "file_name": name, "width": 200, "height": 100} for i, name in enumerate(images)],
            "categories": [{"id": key, "name": name} for key, name in categories],
            "annotations": [{"image_id": 0, "category_id": 3} | annotation for annotation in annotations],
        },
        indent=1,
    )


def labelme(*shapes):
    shapes = [
        {"label": name, "shape_type": kind, "points": points} | dict(*more) for name, kind, points, *more in shapes
    ]
    return json.dumps({"shapes": shapes, "imagePath": "a.png", "imageWidth": 200, "imageHeight": 100}, indent=1)


def cvat(shapes):
    return '<?xml version="1.0"?>\n' + tags(
        annotations=f'<image name="a.png" width="200" height="100">{shapes}</image>'
    )


def task(*regions, image="/data/upload/1/0a1b2c3d-a.png"):
    size = {"original_width": 200, "original_height": 100}
    result = [{"id": key, "type": kind, "value": value} | size for key, kind, value in regions]
    return {"annotations": [{"was_cancelled": False, "result": result}], "data": {"image": image}}


FLAT_SHIP = [value for corner in SHIP for value in corner]
UPRIGHT = "tennis court", tags(bndbox=tags(xmin=10, ymin=20, xmax=40, ymax=60))
DIOR_TAGS = [f"{axis}_{at}" for at in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]
DIOR_SHIP = "ship", tags(robndbox=tags(**dict(zip(DIOR_TAGS, FLAT_SHIP, strict=True))))
NUMBERED = tags(**{f"{'xy'[i % 2]}{i // 2 + 1}": value for i, value in enumerate(FLAT_SHIP)})
HRSC_SHIP = tags(mbox_cx=100, mbox_cy=50, mbox_w=50, mbox_h=10, mbox_ang=RADIANS)
HRSC = tags(HRSC_Image=tags(Img_SizeWidth=200, Img_SizeHeight=100, HRSC_Objects=tags(HRSC_Object=HRSC_SHIP)))
UCAS = "\t".join(f"{value:e}" for value in (*FLAT_SHIP, 36.9, 78, 32, 44, 36)) + "\t\n"
STUDIO_SHIP = {"x": 41.5, "y": 31, "width": 25, "height": 10, "rotation": DEGREES, "rectanglelabels": ["ship"]}
STUDIO_COURT = {"x": 5, "y": 20, "width": 15, "height": 40, "rotation": 0, "rectanglelabels": ["tennis court"]}
CVAT_SHIP = f'<box label="ship" xtl="75" ytl="45" xbr="125" ybr="55" rotation="{DEGREES}"/>\n'

SAMPLES = {  # name: the format that is found, and the label files
    "dota": ("dota", {"a.txt": f"imagesource:x\ngsd:0.5\n{LINE}10 20 40 20 40 60 10 60 tennis court\n"}),
    "ucas-aod": ("ucas-aod", {"a.txt": f"ship\t{UCAS}"}),
    "yolo": ("yolo", {"a.txt": f"{YOLO_LINE}1 0.125 0.4 0.15 0.4\n", "data.yaml": "names:\n- ship\n- tennis court\n"}),
    "coco": ("coco", {"x.json": coco([{"segmentation": [FLAT_SHIP]}, {"category_id": 7, "bbox": [10, 20, 30, 40]}])}),
    "rolabelimg": (
        "voc",
        {"a.xml": voc(("ship", tags(robndbox=tags(cx=100, cy=50, w=50, h=10, angle=RADIANS))), UPRIGHT)},
    ),
    "dior-r": ("voc", {"a.xml": voc(DIOR_SHIP, UPRIGHT)}),
    "ssdd": ("voc", {"a.xml": voc(("ship", tags(rotated_bndbox=tags(rotated_bbox_cx=100) + NUMBERED)), UPRIGHT)}),
    "hrsc2016": ("hrsc2016", {"a.xml": HRSC}),
    "labelme": (
        "labelme",
        {"a.json": labelme(("ship", "rotation", SHIP), ("tennis court", "rectangle", [(40, 60), (10, 20)]))},
    ),
    "cvat": ("cvat", {"x.xml": cvat(f'{CVAT_SHIP}<box label="tennis court" xtl="10" ytl="20" xbr="40" ybr="60"/>')}),
    "label-studio": (
        "label-studio",
        {
            "x.json": json.dumps(
                [task((1, "rectanglelabels", STUDIO_SHIP), (2, "rectanglelabels", STUDIO_COURT))], indent=1
            )
        },
    ),
    "csv": (
        "csv",
        {
            "x.csv": "image_path,xmin,ymin,xmax,ymax,label,geometry\n"
            'a.png,77,31,123,69,ship,"POLYGON ((83 31, 123 61, 117 69, 77 39, 83 31))"\n'
            "a.png,10.0,20.0,40.0,60.0,tennis court,\n"
        },
    ),
}


def expected(sample):
    ship, court = ("ship", sorted(SHIP)), ("tennis court", sorted(COURT))
    return [ship] if sample in ("ucas-aod", "hrsc2016") else [ship, court]
