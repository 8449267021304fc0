"""`evaluate` on a folder of DOTA results, at ten IoU thresholds and with the files read, beside hotcoco.

    python -m venv peers && peers/bin/pip install hotcoco
    python benchmarks/evaluation.py RESULTS LABELS --peers peers/bin/python

hotcoco cannot read Task 1 files, so both inputs are first rewritten, untimed, as the COCO JSON that it loads. It is
asked for one size range and one limit on detections, above any image's count. Its matching is COCO's, on rectangles,
so its AP is near ours but not the same.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from contest import ask, best_time


def write_coco(results, labels, folder):
    from lookdown.formats.dota_results import read_results
    from lookdown.formats.read import read_dataset

    data, detected = read_dataset(labels, need_images=False), read_results(Path(results))

    def rows(image, boxes, classes):
        for box, (x0, y0, x1, y1), label in zip(boxes.xywha.round(3), boxes.bounds, boxes.labels, strict=True):
            bbox = [round(value, 1) for value in (x0, y0, x1 - x0, y1 - y0)]
            category = data.classes.index(classes[label]) + 1
            yield {"image_id": image, "category_id": category, "obb": box.tolist(), "bbox": bbox}

    objects, detections = [], []
    for index, image in enumerate(data.images, 1):
        for row, hard in zip(rows(index, image.boxes, data.classes), image.boxes.difficult, strict=True):
            objects.append(row | {"id": len(objects) + 1, "area": row["obb"][2] * row["obb"][3], "iscrowd": int(hard)})
        if boxes := detected.found.get(image.name):
            found = zip(rows(index, boxes, detected.classes), boxes.scores, strict=True)
            detections += [row | {"score": score} for row, score in found]
    truth = {
        "images": [{"id": k, "file_name": str(k), "width": 1, "height": 1} for k in range(1, len(data.images) + 1)],
        "categories": [{"id": k, "name": name} for k, name in enumerate(data.classes, 1)],
        "annotations": objects,
    }
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "found.json").write_text(json.dumps(detections))
    print(f"{len(data.images):,} images, {len(objects):,} objects, {len(detections):,} detections")


def with_hotcoco(results, labels):
    from hotcoco import COCO, COCOeval

    truth = COCO(labels)
    run = COCOeval(truth, truth.load_res(results), "obb")
    run.params.max_dets, run.params.area_rng, run.params.area_rng_lbl = [100_000], [[0, 1e10]], ["all"]
    run.evaluate()
    run.accumulate()
    return 100 * float(run.eval["precision"][0].mean())


def with_lookdown(results, labels):
    import lookdown

    return lookdown.evaluate(results, labels).map50


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", help="a folder of Task1_<class>.txt files")
    parser.add_argument("labels", help="a folder of DOTA label files")
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has hotcoco")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        work = {"lookdown": with_lookdown, "hotcoco": with_hotcoco}[args.measure]
        timed = (lambda call: (None, call())) if args.once else best_time
        seconds, map50 = timed(lambda: work(args.results, args.labels))
        print(json.dumps({"seconds": seconds, "map50": map50}))
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        commands = {"lookdown": [sys.executable, __file__, args.results, args.labels]}
        if args.peers:
            write_coco(args.results, args.labels, folder)
            commands["hotcoco"] = [args.peers, __file__, folder / "found.json", folder / "truth.json"]
        for name, command in commands.items():
            run = ask(*command, "--measure", name)
            if isinstance(run, dict):
                once = [*command, "--measure", name, "--once"]
                if name == "lookdown":
                    once = [sys.executable, "-m", "lookdown", "evaluate", args.results, args.labels, "--json"]
                whole, _ = best_time(lambda once=once: ask(*once))
                run = f"one call {run['seconds']:6.3f} s   whole process {whole:6.3f} s   mAP50 {run['map50']:.2f}"
            print(f"{name:10}{run}", flush=True)


if __name__ == "__main__":
    main()
