"""The page of `detect --out result.html`: its size, and its frame times in headless Chromium without a GPU.

    python benchmarks/viewer.py RASTER [--objects 100000] [--keep page.html]

The objects are strewn over the raster at random. A frame's time runs from one animation frame to the next while the
view or the slider moves in every one, so 16.7 ms is the least possible. Its processor time is that of all the
browser's processes, which depends less on what else the machine is doing.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lookdown.formats.results import SceneResult
from lookdown.geometry import Boxes
from lookdown.imagery import open_raster
from lookdown.report.viewer.page import write_viewer
from lookdown.report.viewer.search import Search

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.browser import chromium, open_page

START = "(zoom) => (zoom ? map.look(scene.window[2] / 2, scene.window[3] / 2, zoom) : map.fit())"
FRAMES = """async (move) => {
  const [x, y] = [scene.window[2] / 2, scene.window[3] / 2], { zoom } = map.view, times = [], slider = byId("score");
  for (let frame = 0; frame <= 120; frame++) {
    times.push(await new Promise(requestAnimationFrame));
    if (move === "pan") map.look(x + (4 * frame) / zoom, y, zoom);
    if (move === "zoom") map.look(x, y, zoom * 1.04 ** frame);
    if (move === "slider") [slider.value = 0.3 + (frame % 60) / 100, filter()];
  }
  return times;
}"""


def strewn(path, count):
    with open_raster(path) as raster:
        size, georeference = (raster.width, raster.height), raster.georeference
    random = np.random.default_rng(0)
    xywha = random.uniform((0, 0, 15, 8, 0), (*size, 60, 20, np.pi), (count, 5))
    boxes = Boxes(xywha, random.integers(10, size=count), np.sort(random.uniform(0.3, 1, count))[::-1])
    return SceneResult("scene", str(path), *size, georeference, boxes, [f"class {label}" for label in range(10)])


def processor_time(system):
    return sum(process["cpuTime"] for process in system.send("SystemInfo.getProcessInfo")["processInfo"])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("raster", type=Path)
    parser.add_argument("--objects", type=int, default=100_000)
    parser.add_argument("--keep", type=Path, help="where to leave the page")
    args = parser.parse_args()
    scene = strewn(args.raster, args.objects)
    with tempfile.TemporaryDirectory() as scratch:
        out, start = args.keep or Path(scratch, "page.html"), time.perf_counter()
        write_viewer([scene], Search((0.3,)), [], out)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"{out.stat().st_size / 1e6:.1f} MB, written in {time.perf_counter() - start:.1f} s with {peak:.0f} MB")
        with chromium() as browser, open_page(browser, out) as page:
            page.wait_for_selector("#view:not(:empty)")
            print(f"Open after {page.evaluate('performance.now()') / 1000:.1f} s")
            # The zoom at which nearly the most outlines are drawn is the dearest.
            crowded = (args.objects / scene.width / scene.height * 1180 * 1000 / 1800) ** 0.5
            system = browser.new_browser_cdp_session()
            for move, zoom in ("pan", 0), ("pan", crowded), ("pan", 1), ("zoom", 0), ("slider", 0):
                page.evaluate(START, zoom)
                page.wait_for_timeout(2000)
                before, times = processor_time(system), np.diff(page.evaluate(FRAMES, move))
                busy = 1000 * (processor_time(system) - before) / len(times)
                print(
                    f"{move} at {f'{zoom:.0%}' if zoom else 'the whole scene'}: median {np.median(times):.0f} ms a "
                    f"frame, 95th percentile {np.percentile(times, 95):.0f} ms, processor time {busy:.0f} ms"
                )


if __name__ == "__main__":
    main()
