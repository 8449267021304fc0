"""Rotated IoU and NMS, beside powerboxes and shapely.

    python -m venv peers && peers/bin/pip install powerboxes shapely
    python benchmarks/geometry.py --peers peers/bin/python

Boxes are 20-80 by 10-30 pixels, at any angle. Times are the best of repeated calls. The last column lets results be
compared: the sum of the IoU matrix and how many boxes fail to match themselves, or the number of boxes kept.
"""

import argparse
import json
import sys
from functools import partial

import numpy as np
from contest import ask, best_time

THRESHOLD = 0.3
# Title: (task, boxes, side of the square that holds their centres, peers). The NMS cases have one density.
CASES = {
    "IoU 2000 x 2000, dense": ("iou", 2000, 100, ["powerboxes", "powerboxes-parallel"]),
    "IoU 2000 x 2000, sparse": ("iou", 2000, 4096, ["powerboxes", "powerboxes-parallel"]),
    "NMS 10,000": ("nms", 10_000, 4096, ["powerboxes", "powerboxes-rtree", "shapely"]),
    "NMS 100,000": ("nms", 100_000, 12_953, ["shapely"]),
    "NMS 100,000, sizes 1:1000": ("nms-mixed", 100_000, 12_953, ["shapely"]),
    "NMS 1,000,000": ("nms", 1_000_000, 40_960, []),
}


def shapely_nms(boxes, scores, threshold):
    """All touching pairs from a tree and their IoU, both vectorised, then the greedy pass."""
    import shapely

    order = np.argsort(-scores)
    x, y, w, h, angle = boxes[order].T[..., None]
    points = x + 1j * y + (w * [-0.5, 0.5, 0.5, -0.5] + 1j * h * [-0.5, -0.5, 0.5, 0.5]) * np.exp(1j * angle)
    shapes, areas = shapely.polygons(np.stack([points.real, points.imag], -1)), (w * h)[:, 0]
    i, j = shapely.STRtree(shapes).query(shapes, predicate="intersects")
    i, j = i[i < j], j[i < j]
    common = shapely.area(shapely.intersection(shapes[i], shapes[j]))
    clash = common / (areas[i] + areas[j] - common) > threshold
    kept = [True] * len(boxes)
    for better, worse in zip(i[clash].tolist(), j[clash].tolist(), strict=True):
        if kept[better]:
            kept[worse] = False
    return order[kept]


def measure(title, contender):
    task, count, side, _ = CASES[title]
    rng = np.random.default_rng(0)
    a, b = rng.uniform([0, 0, 20, 10, -np.pi / 2], [side, side, 80, 30, np.pi / 2], (2, count, 5))
    scores = rng.random(count)
    if task == "nms-mixed":
        a[::2, 2:4] /= 10
        a[1::5000, 2:4] *= 100

    if contender == "lookdown":
        from lookdown.geometry import iou, nms
    elif contender == "shapely":
        nms = shapely_nms
    else:
        import powerboxes

        a[:, 4], b[:, 4] = np.degrees(a[:, 4]), np.degrees(b[:, 4])
        iou = powerboxes.parallel_rotated_iou_distance if "parallel" in contender else powerboxes.rotated_iou_distance
        nms = partial(
            powerboxes.rtree_rotated_nms if "rtree" in contender else powerboxes.rotated_nms, score_threshold=0
        )

    if task != "iou":
        seconds, kept = best_time(lambda: nms(a, scores, THRESHOLD))
        return {"seconds": seconds, "result": f"kept {len(kept):,}"}
    seconds, matrix = best_time(lambda: iou(a, b))
    own = iou(a, a).diagonal()
    if contender != "lookdown":  # powerboxes gives distances
        matrix, own = 1 - matrix, 1 - own
    return {"seconds": seconds, "result": f"sum {matrix.sum():.3f}, {np.sum(~(abs(own - 1) < 1e-6))} not themselves"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peers", metavar="PYTHON", help="an interpreter that has powerboxes and shapely")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.measure:
        print(json.dumps(measure(*args.measure)))
        return
    for title, (*_, peers) in CASES.items():
        ours = ask(sys.executable, __file__, "--measure", title, "lookdown")
        if isinstance(ours, str):
            sys.exit(f"lookdown {ours}")
        theirs = {peer: ask(args.peers, __file__, "--measure", title, peer) for peer in peers if args.peers}
        for name, run in {"lookdown": ours, **theirs}.items():
            if isinstance(run, dict):
                run = f"{1000 * run['seconds']:9.1f} ms {run['seconds'] / ours['seconds']:6.1f}x  {run['result']}"
            print(f"{title:28}{name:20}{run}", flush=True)


if __name__ == "__main__":
    main()
