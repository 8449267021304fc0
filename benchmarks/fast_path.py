"""What speed costs in accuracy: the default runtime against float32, and seams against none.

    python benchmarks/fast_path.py MODEL DATA

The second part searches one mosaic of DATA's images with several sizes of tile, of which the first has no seam.
A rare class has a handful of objects there, so one swap of ranks moves mAP50 by a point: the shifts of scores say more.
"""

import tempfile
from pathlib import Path

import numpy as np
from mosaic import arguments, write_mosaic

from lookdown.evaluation import predict_dataset, score
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import iou
from lookdown.imagery import open_for
from lookdown.inference.merge import RANKING_SCORE
from lookdown.inference.runtime import open_runtime
from lookdown.inference.scene import detect_raster
from lookdown.inference.windows import TILE


def compare_runtimes(model, data):
    for name in "openvino-float32", None:
        scores = score(data, predict_dataset(model, data, runtime=name), model.classes)
        print(f"{open_runtime(model, name).name:22} mAP50 {scores.map50:.2f}  mAP75 {scores.map75:.2f}", flush=True)


def compare_seams(model, data, side):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scene.tif")
        truth = write_mosaic(data, path, side, model.spec.resolution or 0.5)
        labelled, whole = Dataset(data.classes, (LabelledImage("scene", None, truth),), "mosaic"), None
        for tile in 10**6, TILE, 1280, 640:
            with open_for(path, model.spec.band_names) as raster:
                found = detect_raster(open_runtime(model), raster, score=RANKING_SCORE, tile=tile)
            if whole is None:
                whole = found[found.scores >= np.array(model.spec.thresholds)[found.labels]]
            overlap = iou(whole.xywha, found.xywha) * (whole.labels[:, None] == found.labels)
            shifts = abs(found.scores[overlap.argmax(axis=1)] - whole.scores)
            scores = score(labelled, {"scene": found}, model.classes)
            print(
                f"{f'tiles of {tile}' if tile <= TILE else 'one window':22} mAP50 {scores.map50:.2f}  mAP75 "
                f"{scores.map75:.2f}  {(overlap.max(axis=1) > 0.9).mean():.1%} of {len(whole)} boxes as without seams "
                f"(IoU > 0.9); scores move by {shifts.mean():.4f} on average, {shifts.max():.3f} at most",
                flush=True,
            )


def main():
    parser = arguments(__doc__)
    parser.add_argument("--side", type=int, default=6144, help="of the mosaic")
    args = parser.parse_args()
    model, data = args.model, args.data
    compare_runtimes(model, data)
    compare_seams(model, data, args.side)


if __name__ == "__main__":
    main()
