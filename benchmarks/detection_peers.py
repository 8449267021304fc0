"""The peers' side of detection.py, for their own interpreter. yolo26n-obb has random weights and finds nothing."""

import json
import os
import sys
from pathlib import Path

from contest import best_time

sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}


def prepare(*sides):
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    for side in sides:
        YOLO("yolo26n-obb.yaml").save(f"obb{side}.pt")
        YOLO(f"obb{side}.pt").export(format="openvino", imgsz=int(side))


def scene(path):
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path="obb1024_openvino_model", task="obb", device="cpu", image_size=1024
    )
    overlap = {"overlap_height_ratio": 200 / 1024, "overlap_width_ratio": 200 / 1024}
    found = get_sliced_prediction(path, model, 1024, 1024, perform_standard_pred=False, verbose=0, **overlap)
    Path("sahi.json").write_text(json.dumps(found.to_coco_predictions()))


def command(*arguments):
    from ultralytics.cfg import entrypoint

    entrypoint(" ".join(["yolo", *arguments]))


def array(path):
    import cv2
    from ultralytics import YOLO

    model, pixels = YOLO("obb1024_openvino_model", task="obb"), cv2.imread(path)
    model.predict(pixels, verbose=False)
    print("\n" + json.dumps({"seconds": best_time(lambda: model.predict(pixels, verbose=False))[0]}))


if __name__ == "__main__":
    {"prepare": prepare, "scene": scene, "command": command, "array": array}[sys.argv[1]](*sys.argv[2:])
