import numpy as np
import pytest
import torch
from PIL import Image
from support.heads import PYRAMIDS, lively_model, noise
from support.models import random_model

import lookdown
from lookdown.cli import main
from lookdown.model.file import save_model
from lookdown.model.network import Network
from lookdown.model.sites import Sites
from lookdown.report.explanation import Examination, moved_scores


@pytest.mark.parametrize("kind", PYRAMIDS)
def test_the_evidence_is_that_of_the_detection(kind):
    network, pixels = Network.from_model(lively_model(kind)), noise(1, 128, 192)
    with torch.no_grad():
        found = network(pixels, torch.tensor(0.01))
    best = found.scores.argmax()
    examination, label = Examination(network, pixels[0].numpy()), int(found.labels[best])
    evidence = examination.evidence(found.boxes[best].double().numpy(), label)
    assert evidence.score == pytest.approx(found.scores[best].item(), abs=1e-5)
    if kind.endswith("gfl"):
        left, top, right, bottom = evidence.sides @ evidence.distances
        assert [left + right, top + bottom] == pytest.approx(found.boxes[best, 2:4].tolist(), abs=1e-3)
        return
    assert (
        np.abs(evidence.changes[:, 8, 8]).max() < 1e-5 < np.abs(evidence.changes).max()
    )  # a zero shift changes nothing

    with torch.no_grad():  # point 3, one stride to the right and half a stride up
        head, levels = network.head(0), network.levels(examination.maps, 0)
        table, logits = head.scan(levels)
        sites = Sites.at(torch.arange(len(logits)), levels, head.strides)
        row = ((sites.centre == torch.tensor(evidence.site)).all(1) & (sites.stride == evidence.stride)).nonzero()[0]
        points = torch.tensor(evidence.points - evidence.site).float()
        points[2] += torch.tensor([1, -0.5]) * evidence.stride
        site = Sites.at(row, levels, head.strides, examination.pixels)
        moved = moved_scores(head, table, logits, site, points[None])[0, label]
    assert evidence.changes[2, 6, 12] == pytest.approx(moved.item() - evidence.score, abs=1e-5)


def test_an_added_class_is_explained_with_its_likeness():
    network, pixels = Network.from_model(random_model(("ship",), more=[("car",)])), noise(1, 128, 192)
    with torch.no_grad():
        found = network(pixels, torch.tensor(0.01))
    best = (found.scores * (found.labels == 1)).argmax()
    examination, box = Examination(network, pixels[0].numpy()), found.boxes[best].double().numpy()
    evidence = examination.evidence(box, 1)
    assert evidence.score == pytest.approx(found.scores[best].item(), abs=1e-5)
    assert np.abs(evidence.changes[:, 8, 8]).max() < 1e-5
    network.likeness(1).strengths.zero_()
    assert examination.evidence(box, 1).score > 1.01 * evidence.score


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    Image.fromarray(noise(100, 150).numpy()).save(folder / "scene.png")
    save_model(random_model(("$\\plane{$", "ship"), more=[("car",)]), folder / "model.safetensors")
    return folder / "model.safetensors", folder / "scene.png"


def test_an_extended_models_picture_has_the_selections(files, tmp_path, capsys):
    out = tmp_path / "why.png"
    main(
        ["explain", *map(str, files), "--out", str(out), "--score", "0.01", "--classes", "$\\PLANE{$", "--at", "70,50"]
    )
    assert f"{out}: $\\plane{{$ at " in capsys.readouterr().out
    with Image.open(out) as picture:
        assert picture.height > 1000


def test_an_array_and_a_horizontal_model(tmp_path):
    model, pixels = lively_model("light-gfl"), noise(100, 150).numpy()
    result = lookdown.explain(model, pixels, tmp_path / "why.svg", score=0.06, rank=2)
    second = list(lookdown.detect(model, pixels, score=0.06, runtime="torch"))[1]
    assert (result.name, result.selections) == (second.name, {})
    assert result.evidence.score == pytest.approx(second.score, abs=0.02)


@pytest.mark.parametrize(
    ("out", "options", "message"),
    [
        ("why.txt", {}, "no kind of picture"),
        ("why.png", {"at": "1"}, "as x,y"),
        ("why.png", {"at": "900,5"}, "outside"),
        ("why.png", {"classes": "boat"}, "no class boat"),
        ("why.png", {"score": 1}, "finds 0 such objects"),
        ("scene.png", {"overwrite": True}, "also an input"),
    ],
)
def test_a_mistake_is_named(files, out, options, message):
    with pytest.raises(lookdown.LookdownError, match=message):
        lookdown.explain(*files, files[1].with_name(out), **options)
    assert len(list(files[1].parent.iterdir())) == 2
