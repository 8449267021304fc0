"""Kill local detection, a Ray worker and training at random moments, and compare each result with the unbroken one.

    python benchmarks/kills.py MODEL DATA [--kills 20] [--jobs detect ray train]

Detection searches a mosaic of DATA with MODEL. Training learns a small synthetic scene from random weights.
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import chdir, suppress
from pathlib import Path

from mosaic import LOOKDOWN, arguments, run, write_mosaic

from lookdown import detect, load_model
from lookdown.inference.survey.cluster import connect
from lookdown.synthetic.scene import draw_scene, write_scene


def kill_and_resume(command, out, read, kills):
    """Yield for each trial whether its result is the unbroken one, and whether the kill came in time."""
    command = [*map(str, command), "--out", out]
    seconds, expected = run(*command).seconds, read(out)
    for _ in range(kills):
        Path(out).unlink()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            with suppress(subprocess.TimeoutExpired):
                process.wait(random.uniform(0.1, 0.95) * seconds)
            process.kill()
        whole_or_absent = not Path(out).exists() or read(out) == expected
        run(*command, "--resume")
        yield whole_or_absent and read(out) == expected, process.returncode != 0


def detection(model, args):
    command = [*LOOKDOWN, "detect", model.path, "scene.tif", "--scale", 1]
    return kill_and_resume(command, "found.geojson", lambda out: Path(out).read_bytes(), args.kills)


def training(_, args):
    write_scene(draw_scene(0, 768), "data", "scene")
    command = [*LOOKDOWN, "train", "data", "--epochs", args.epochs, "--weights", "random", "--set", "crops.size=128"]
    return kill_and_resume(command, "trained.safetensors", lambda out: load_model(out).digest, args.kills)


def ray_worker(model, args):
    def search(**options):
        detect(model, "scene.tif", scale=1, out="found.geojson", **options)
        return Path("found.geojson").read_bytes()

    start = time.perf_counter()
    expected, seconds = search(), time.perf_counter() - start
    with connect("local") as ray:
        any_worker = ray.remote(lambda: os.getpid())
        for _ in range(args.kills):
            worker = ray.get(any_worker.remote())
            timer = threading.Timer(random.uniform(0.1, 0.95) * seconds, os.kill, (worker, signal.SIGKILL))
            timer.start()
            found, in_time = search(ray="local"), timer.finished.is_set()
            timer.cancel()
            yield found == expected, in_time


def main():
    jobs = {"detect": detection, "ray": ray_worker, "train": training}
    parser = arguments(__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    parser.add_argument("--side", type=int, default=5000, help="of the mosaic")
    parser.add_argument("--epochs", type=int, default=5, help="enough to pass a checkpoint or two")
    args = parser.parse_args()
    model, data = args.model, args.data
    random.seed(0)
    failed = False
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_mosaic(data, "scene.tif", args.side)
        detect(model, data.images[0].path)  # fills the cache
        for name in args.jobs:
            equal, in_time = map(sum, zip(*jobs[name](model, args), strict=True))
            print(f"{name:8}{equal} of {args.kills} equal the unbroken result; {in_time} were killed before the end")
            failed |= equal < args.kills
    sys.exit(failed)


if __name__ == "__main__":
    main()
