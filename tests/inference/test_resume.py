import http.server
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import rasterio.shutil
from support.painted import paint, painted_spec, write_geotiff

from lookdown import LookdownError, Model, detect
from lookdown.cli import main
from lookdown.inference.survey.journal import open_journal
from lookdown.inference.survey.stamp import stamp
from lookdown.inference.windows import TILE

MODEL = "painted.safetensors"
TILES = 8
TRUTH = [(x, 32, 40, 16, 0.2) for x in range(96, TILE * TILES, 480)]


@pytest.fixture
def interrupted(painted, monkeypatch):
    """A run over scene.tif that was stopped after five tiles."""
    write_geotiff("scene.tif", paint(TILE * TILES, 64, TRUTH))
    painted.feeders, predict = 1, painted.predict

    def tiring(*arguments):
        if len(painted.windows) >= 5:
            raise KeyboardInterrupt
        return predict(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(painted, "predict", tiring)
        detect(MODEL, "scene.tif", out="found.geojson")
    painted.windows.clear()
    assert not Path("found.geojson").exists()
    return painted


def test_resuming_skips_the_finished_tiles_of_one_raster_and_ends_the_same(interrupted):
    assert len(detect(MODEL, "scene.tif", out="found.geojson", resume=True)) == len(TRUTH)
    assert len(interrupted.windows) == TILES - 5
    detect(MODEL, "scene.tif", out="unbroken.geojson")
    assert Path("found.geojson").read_bytes() == Path("unbroken.geojson").read_bytes()
    assert sorted(map(str, Path().iterdir())) == ["found.geojson", MODEL, "scene.tif", "unbroken.geojson"]


@pytest.mark.parametrize("change", ["input", "model", "score", "bands", "no resume"])
def test_nothing_is_reused_after_a_change(interrupted, change):
    options = {"score": {"score": 0.5}, "bands": {"bands": "2,1,3"}}.get(change, {})
    model = Model(painted_spec(resolution=0.5), {"new": np.ones(1)}) if change == "model" else MODEL
    if change == "input":
        write_geotiff("scene.tif", paint(TILE * TILES, 64, TRUTH[5:]))
    detect(model, "scene.tif", out="found.geojson", resume=change != "no resume", **options)
    assert len(interrupted.windows) == TILES


def test_after_a_failure_only_the_mended_scene_is_searched(painted):
    for name, west in ("a", 500_000), ("b", 600_000):
        write_geotiff(f"{name}.tif", paint(256, 64, TRUTH[:1]), west)
    Path("c.tif").write_text("half a download")
    assert list(detect(MODEL, "*.tif", out="found.csv").failures) == ["c"]
    write_geotiff("c.tif", paint(256, 64, TRUTH[:1]), 700_000)
    assert len(detect(MODEL, "*.tif", out="found.csv", resume=True)) == len(painted.windows) == 3


def test_two_runs_do_not_share_an_output(painted):
    with open_journal(Path("found.csv"), False), pytest.raises(LookdownError, match="Another run"):
        detect(MODEL, paint(64, 64, []), out="found.csv", resume=True)


def test_a_damaged_journal_is_named(painted):
    Path(".found.csv.resume").write_text("something else" * 100)
    with pytest.raises(LookdownError, match="Delete that file"):
        detect(MODEL, paint(64, 64, []), out="found.csv", resume=True)


def test_a_vrt_changes_with_its_sources(painted):
    rasterio.shutil.copy(write_geotiff("part.tif", paint(64, 64, [])), "all.vrt", driver="VRT")
    before = stamp("all.vrt")
    assert stamp("all.vrt") == before is not None
    write_geotiff("part.tif", paint(64, 65, []))
    assert stamp("all.vrt") != before


class Ranges(http.server.BaseHTTPRequestHandler):
    """Serves `server.content` as /scene.tif, in the pieces asked for."""

    def do_GET(self):
        content = self.server.content
        if self.path != "/scene.tif":
            return self.send_error(404)
        first, last = map(int, self.headers.get("Range", f"bytes=0-{len(content)}")[6:].split("-"))
        piece = content[first : last + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Range", f"bytes {first}-{first + len(piece) - 1}/{len(content)}")
        self.send_header("Content-Length", str(len(piece)))
        self.send_header("ETag", str(hash(content)))
        self.end_headers()
        return self.wfile.write(piece * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def test_urls_are_read_and_their_changes_seen(painted, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.content = write_geotiff(Path("scene.tif"), paint(256, 64, TRUTH[:1])).read_bytes()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/scene.tif"
        Path("urls.txt").write_text(f"{url}\nmissing.tif\n")
        for _ in range(2):
            found = detect(MODEL, "urls.txt", out="found.csv", resume=True)
            assert (len(found), len(found.failures), len(painted.windows)) == (1, 1, 1)
        before = stamp(url)
        server.content = server.content[:-1] + b"!"
        assert stamp(url) not in (before, None)
        server.shutdown()


KILLED_AFTER_THREE_TILES = """
import itertools, os, signal, sys
from lookdown.cli import main
from lookdown.inference.windows import TILE
from lookdown.inference.survey.journal import Journal

def put_and_die(*arguments, put=Journal.put, count=itertools.count(1)):
    put(*arguments)
    if next(count) == 3:
        os.kill(os.getpid(), signal.SIGKILL)

Journal.put = put_and_die
main(sys.argv[1:])
"""


def test_a_killed_process_harms_no_earlier_result_and_loses_no_tile(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_geotiff("scene.tif", np.random.default_rng(0).integers(0, 256, (32, TILE * 5, 3), np.uint8))
    command = ["detect", str(model.path), "scene.tif", "--out", "found.csv", "--score", "0.005"]
    main(command)
    unbroken = Path("found.csv").read_text()
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_THREE_TILES, *command]).returncode == -9
    assert Path("found.csv").read_text() == unbroken
    Path("found.csv").unlink()
    main([*command, "--resume"])
    assert "3 of 5 tiles were done" in capsys.readouterr().err
    assert Path("found.csv").read_text() == unbroken != ""
    assert sorted(map(str, Path().iterdir())) == ["found.csv", "scene.tif"]
