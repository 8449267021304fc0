import json
import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from PIL import Image

from lookdown import LookdownError, export
from lookdown.cli import main
from lookdown.geometry import corners
from lookdown.model.network import Network

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    out = tmp_path_factory.mktemp("export") / "model.onnx"
    main(["export", str(model.path), "--out", str(out)])
    return out


def test_the_file_stands_alone_with_standard_operators(exported):
    graph = onnx.load(exported)
    onnx.checker.check_model(graph, full_check=True)
    assert {node.domain for node in graph.graph.node} == {""}
    assert list(exported.parent.iterdir()) == [exported]
    facts = {entry.key: json.loads(entry.value) for entry in graph.metadata_props}
    assert (facts["classes"], facts["stride"]) == (["plane", "ship", "car"], 32)


@pytest.mark.parametrize("shape", [(1, 96, 224, 3), (3, 160, 32, 3)])
def test_onnxruntime_agrees_with_pytorch_at_any_size(model, exported, shape):
    pixels, threshold = np.random.default_rng(0).integers(0, 256, shape, np.uint8), np.array(0.001, np.float32)
    with torch.no_grad():
        expected = Network.from_model(model)(torch.from_numpy(pixels), torch.from_numpy(threshold))
    session = onnxruntime.InferenceSession(exported)
    image, boxes, scores, labels = session.run(None, {"pixels": pixels, "threshold": threshold})
    assert set(labels) == {0, 1, 2}
    assert (image.tolist(), labels.tolist()) == (expected.image.tolist(), expected.labels.tolist())
    assert np.abs(scores - expected.scores.numpy()).max() < 1e-3
    # Corner by corner, whichever of them a box starts from.
    apart = np.linalg.norm(corners(boxes)[:, :, None] - corners(expected.boxes.numpy())[:, None], axis=-1)
    assert apart.min(axis=2).max() < 0.1

    nothing = session.run(None, {"pixels": pixels, "threshold": np.array(5, np.float32)})
    assert [part.shape for part in nothing] == [(0,), (0, 5), (0,), (0,)]


def test_no_model_is_overwritten_unasked(model, exported):
    for out, words in (exported, "--overwrite"), (model.path, "also an input"), (exported.with_suffix(".pt"), ".onnx"):
        with pytest.raises(LookdownError, match=words):
            export(model.path, out)


def test_the_manuals_example_runs(exported, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "detection.md").read_text()
    example = manual.split("```python")[-1].split("```")[0].replace('facts["thresholds"]', "([0.005] * 3)")
    monkeypatch.chdir(tmp_path)
    shutil.copy(exported, "model.onnx")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (70, 100, 3), np.uint8)).save("photo.jpg")
    exec(example, {})
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()} >= {"plane", "car"}
