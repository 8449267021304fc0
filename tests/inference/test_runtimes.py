import os
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.models import random_model

from lookdown.geometry import paired_iou
from lookdown.inference import cache
from lookdown.inference.openvino.runtime import OpenVinoRuntime
from lookdown.inference.openvino.split import read_graph, split
from lookdown.inference.runtime import open_runtime
from lookdown.inference.torch_runtime import TorchRuntime
from lookdown.model.export import to_onnx
from lookdown.model.file import Model, load_model, save_model
from lookdown.model.network import Network
from lookdown.model.ranges import with_ranges


def test_batched_windows_get_their_own_results(model):
    rng = np.random.default_rng(0)
    windows = [rng.integers(0, 256, (64, side, 3), np.uint8) for side in (64, 64, 96, 64, 64, 96, 64, 64)]
    runtime = TorchRuntime(model, batch=3)
    alone = [runtime.predict(window, [0.01] * 2) for window in windows]
    with ThreadPoolExecutor(runtime.feeders) as pool:
        together = list(pool.map(runtime.predict, windows, [[0.01] * 2] * len(windows)))
    for one, other in zip(alone, together, strict=True):
        assert len(one) > 0
        assert one.scores.sum() == pytest.approx(other.scores.sum(), rel=0.02)


SECOND_DETECTION = """
import sys

def forbid(event, arguments):
    assert not event.startswith(("socket.", "subprocess.", "urllib.")), event

sys.addaudithook(forbid)
import numpy, lookdown
print(len(lookdown.detect(sys.argv[1], numpy.full((64, 64, 3), 99, "uint8"), score=0.001, runtime="openvino")))
print(*{"torch", "scipy.linalg", "shapely", "pyogrio", "rasterio", "openvino_telemetry"} & set(sys.modules))
"""


def test_a_second_detection_needs_no_torch_and_no_network_and_writes_nothing(model, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOKDOWN_CACHE", str(tmp_path / "cache"))
    OpenVinoRuntime(model)
    (home := tmp_path / "home").mkdir()
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {"HOME": str(home)}
    command = [sys.executable, "-c", SECOND_DETECTION, model.path]
    count, *heavy = subprocess.check_output(command, env=environment, cwd=home, text=True).split()
    assert int(count) > 0
    assert heavy == list(home.iterdir()) == []


def test_the_cache_survives_damage_and_stays_small(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LOOKDOWN_CACHE", str(tmp_path))
    for number in range(cache.KEPT + 3):
        cache.store(entry := cache.entry(str(number)), b"network")
    assert len(list(tmp_path.iterdir())) == cache.KEPT
    cache.store(entry, b"network")
    assert cache.load(entry) == b"network"
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.load(entry) is None

    monkeypatch.setenv("LOOKDOWN_CACHE", str(entry))  # a file, so no folder can be made
    cache.store(cache.entry("other"), b"network")
    assert "LOOKDOWN_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize("in_two_parts", [False, True])
def test_openvino_agrees_with_pytorch(model, in_two_parts, monkeypatch, tmp_path):
    if in_two_parts:  # as for bfloat16, but with both parts in float32
        settings = OpenVinoRuntime._settings
        monkeypatch.setenv("LOOKDOWN_CACHE", str(tmp_path))
        monkeypatch.setattr("lookdown.inference.openvino.runtime.has_bf16", lambda _: True)
        monkeypatch.setattr(OpenVinoRuntime, "_settings", lambda self, _, streams: settings(self, "f32", streams))
    runtime, network = OpenVinoRuntime(model, exact=not in_two_parts), Network.from_model(model)
    for alone, shape in (True, (96, 224, 3)), (False, (64, 32, 3)):
        pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        assert len(runtime.predict(pixels, [5.0] * 2, alone)) == 0
        found = runtime.predict(pixels, [0.001] * 2, alone)
        with torch.no_grad():
            expected = network(torch.from_numpy(pixels)[None], torch.tensor(0.001))
        assert found.labels.tolist() == expected.labels.tolist() != []
        assert np.abs(found.scores - expected.scores.numpy()).max() < 1e-3
        assert paired_iou(found.xywha, expected.boxes.numpy()).min() > 0.98


@pytest.mark.parametrize("name", ["torch", "openvino-float32"])
def test_a_branch_without_candidates_leaves_the_others_alone(model, name):
    pixels, runtime = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8), open_runtime(model, name)
    both, second = runtime.predict(pixels, [0.001] * 2), runtime.predict(pixels, [2, 0.001])
    assert len(second) < len(both)
    assert second.scores.tolist() == both.scores[both.labels == 2].tolist() != []


def test_only_feature_maps_may_be_rounded(model):
    low, exact = split(read_graph(to_onnx(model).SerializeToString()))
    in_low, in_exact = ({node.get_type_name() for node in part.get_ops()} for part in (low, exact))
    assert "Convolution" in in_low - in_exact
    assert {"Gather", "NonZero", "Sigmoid", "Atan"} <= in_exact - in_low


def crops(seed):
    return torch.from_numpy(np.random.default_rng(seed).integers(0, 256, (4, 128, 128, 3), np.uint8))


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="int8 is for x86")
def test_a_model_with_ranges_runs_in_int8_near_to_float32(model, tmp_path):
    ranged = load_model(save_model(with_ranges(model, [crops(0)]), tmp_path / "ranged.safetensors").path)
    runtime, pixels = OpenVinoRuntime(ranged), crops(1)[0].numpy()
    found, exact = runtime.predict(pixels, [0.0] * 2), OpenVinoRuntime(model, exact=True).predict(pixels, [0.0] * 2)
    assert runtime.name == "OpenVINO in int8"
    assert found.scores.tolist() != exact.scores.tolist()
    assert np.corrcoef(np.log(found.scores), np.log(exact.scores))[0, 1] > 0.9


def test_a_later_branch_changes_nothing_of_the_first_in_int8(model):
    spec = replace(model.spec, pyramids=model.spec.pyramids[:1], branches=model.spec.branches[:1])
    own = {name: value for name, value in model.weights.items() if name.split(".")[1] != "1"}
    first = with_ranges(Model(spec, own), [crops(0)])
    both, pixels = with_ranges(model, [crops(1) // 2], extended=first), crops(2)[0].numpy()
    before, after = OpenVinoRuntime(first).predict(pixels, [0.01]), OpenVinoRuntime(both).predict(pixels, [0.01, 2])
    assert before.scores.tolist() != []
    assert after.scores == pytest.approx(before.scores, abs=1e-5)


def test_an_extended_model_keeps_its_ranges_or_its_lack_of_them(model):
    first = with_ranges(random_model(), [crops(0) // 2])
    ranges = with_ranges(model, [crops(1)], extended=first).ranges
    assert set(ranges) > set(first.ranges)
    assert all(np.array_equal(ranges[name], old) for name, old in first.ranges.items())
    assert with_ranges(model, [crops(1)], extended=random_model()).ranges == {}
