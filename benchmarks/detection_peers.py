"""The peers' side of detection.py and training.py, for their own interpreter. yolo26n-obb has random weights."""

import json
import os
import sys
import time
from pathlib import Path

from contest import best_time

sys.modules["openvino_telemetry"] = None  # OpenVINO then reports nothing
os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(Path.cwd())}
GPU = "PEER_ON_GPU" in os.environ
MODEL = "obb1024.pt" if GPU else "obb1024_openvino_model"


def prepare(*sides):
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    for side in sides:
        YOLO("yolo26n-obb.yaml").save(f"obb{side}.pt")
        if not GPU:
            YOLO(f"obb{side}.pt").export(format="openvino", imgsz=int(side))


def scene(path):
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=MODEL, task="obb", device="cuda:0" if GPU else "cpu", image_size=1024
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

    model, pixels = YOLO(MODEL, task="obb"), cv2.imread(path)
    model.predict(pixels, verbose=False)
    print("\n" + json.dumps({"seconds": best_time(lambda: model.predict(pixels, verbose=False))[0]}))


def train(data, minutes, images, results):
    import torch
    from ultralytics import YOLO, settings

    settings.update(sync=False)
    model, ends, side, batch = YOLO("yolo26n-obb.yaml"), [], 640, 8
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
    model.add_callback("on_train_batch_end", lambda _: ends.append(time.perf_counter()))
    recipe = {"imgsz": side, "batch": batch, "optimizer": "AdamW", "lr0": 1e-3, "cache": "ram", "device": "cpu"}
    model.train(data=data, time=float(minutes) / 60, val=False, plots=False, project=os.fspath(Path.cwd()), **recipe)
    rows = {name: [] for name in model.names.values()}
    for result in model.predict(images, imgsz=side, conf=0.001, stream=True, verbose=False):
        for label, score, quad in zip(result.obb.cls, result.obb.conf, result.obb.xyxyxyxy, strict=True):
            numbers = " ".join(map(str, [float(score), *quad.flatten().tolist()]))
            rows[model.names[int(label)]].append(f"{Path(result.path).stem} {numbers}\n")
    Path(results).mkdir()
    for name, lines in rows.items():
        Path(results, f"Task1_{name}.txt").write_text("".join(lines))
    print("\n" + json.dumps({"rate": batch * side**2 / float(torch.tensor(ends, dtype=float).diff().median())}))


if __name__ == "__main__":
    jobs = {"prepare": prepare, "scene": scene, "command": command, "array": array, "train": train}
    jobs[sys.argv[1]](*sys.argv[2:])
