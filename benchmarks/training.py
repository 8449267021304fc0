"""Training beside ultralytics' yolo26n-obb, for the same time: pixels a second, and accuracy.

    python benchmarks/training.py DATA --peers peers/bin/python [--minutes 2]

DATA has `train/` and `val/`. The peer starts from random weights; its users normally start from DOTA-pretrained ones,
which score far higher. Its rate is that of its steps alone, and lookdown's that of the whole command. Both are scored
by exact polygon overlap.
"""

import argparse
import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import matplotlib
from contest import ask
from mosaic import LOOKDOWN, run

import lookdown
from lookdown.training.presets import DEFAULT


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("--peers", type=lambda path: Path(path).absolute(), required=True)
    parser.add_argument("--minutes", type=float, default=2)
    args = parser.parse_args()
    script = Path(__file__).absolute().with_name("detection_peers.py")

    def show(name, rate, detector):
        scores = lookdown.evaluate(detector, args.data / "val")
        print(f"{name:12}{rate / 1e6:5.2f} megapixels a second, mAP50 {scores.map50:.1f}, mAP75 {scores.map75:.1f}")

    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        cost = run(*LOOKDOWN, "train", args.data / "train", "--out", "m.safetensors", "--minutes", args.minutes)
        steps = lookdown.load_model("m.safetensors").spec.branches[0].recipe["steps"]
        show("lookdown", steps * DEFAULT.crops.batch * DEFAULT.crops.size**2 / cost.seconds, "m.safetensors")

        lookdown.convert(args.data, out="yolo", format="yolo")
        for folder in (Path(), Path("Ultralytics")):  # or it would download a font
            folder.mkdir(exist_ok=True)
            shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), folder / "Arial.ttf")
        os.environ["OMP_NUM_THREADS"] = str(os.cpu_count())
        words = "train", Path("yolo/data.yaml").absolute(), args.minutes, args.data / "val" / "images", "results"
        answer = ask(args.peers, script, *words, patience=60 * args.minutes + 300)
        if isinstance(answer, str):
            raise SystemExit(f"ultralytics {answer}")
        show("ultralytics", answer["rate"], "results")


if __name__ == "__main__":
    main()
