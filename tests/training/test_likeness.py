"""The ground's statistics, the views that they come from, and the check of added classes against them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.linalg import fractional_matrix_power
from scipy.ndimage import map_coordinates
from support.models import random_model
from support.shapes import COLOURS, write_bars

import lookdown
from lookdown.formats.read import read_dataset
from lookdown.geometry import corners
from lookdown.incremental.prototypes import fit_likeness
from lookdown.model.head import Found
from lookdown.model.likeness import FINE, Likeness, box_means
from lookdown.model.network import Network
from lookdown.training.ground import Ground, describe_ground, ground_views
from lookdown.training.sources import Source
from lookdown.training.views import object_views

QUICK = {"epochs": 1, "set": ["crops.size=64", "calibrate=false"]}


def sources_of(folder, scale=1.0):
    return [
        Source.of(image, (192, 192), scale, ("red", "green", "blue"), None) for image in read_dataset(folder).images
    ]


def test_box_means_are_scipys():
    level = torch.rand(2, 3, 6, 9, generator=torch.Generator().manual_seed(0))
    boxes = np.array([[60, 40, 50, 20, 0.4], [100, 30, 12, 30, -1.2]])
    for image, (box, mean) in enumerate(
        zip(boxes, box_means(level, torch.arange(2), torch.tensor(boxes).float()), strict=True)
    ):
        quad = corners([box * [1, 1, 2 / 3, 2 / 3, 1]])[0]
        points = np.vstack([quad, (quad + np.roll(quad, 1, 0)) / 2, box[:2]]) / FINE
        wanted = [map_coordinates(plane.numpy(), points.T[::-1], order=1).mean() for plane in level[image]]
        assert mean.tolist() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("scale", [0.6, 1.0, 3.0])
def test_views_show_the_classes_in_turn_with_their_boxes_in_place(bars, scale):
    colours = [COLOURS[name] for name in read_dataset(bars).classes]
    views = list(object_views(sources_of(bars, scale), 5, np.random.default_rng(0)))
    assert len(views) == 10
    for index, view in enumerate(views):
        assert index % 2 in view.boxes.labels
        x, y = view.boxes.xywha[:, :2].astype(int).T
        inside = (x < view.pixels.shape[1]) & (y < view.pixels.shape[0])
        assert np.abs(view.pixels[y[inside], x[inside]] - np.array(colours)[view.boxes.labels[inside]]).max() < 10


def test_the_whitening_is_scipys(bars, monkeypatch):
    backbone, random = Network.from_model(random_model()).backbone, np.random.default_rng(0)
    width = backbone.channels[16] + backbone.channels[32]
    features = torch.tensor(random.normal(size=(500, 20)) @ random.normal(size=(20, width)) + 3).float()
    monkeypatch.setattr("lookdown.training.ground.box_features", lambda *_: features)
    ground = describe_ground(backbone, [next(ground_views(sources_of(bars), random))], random)
    scaled = ((features - features.mean(0)) * ground.gains).double().numpy()
    covariance = np.cov(scaled.T)
    wanted = scaled @ fractional_matrix_power(np.eye(width) + covariance / covariance.diagonal().mean(), -0.5).real
    assert np.abs(ground.whitened(features).numpy() - wanted).max() < 1e-4


def test_a_box_loses_score_on_what_its_class_never_looked_like(bars, tmp_path):
    """Red bars are in the old images only, so no head that learns blue ones could have been told about them."""
    backbone, random = Network.from_model(random_model()).backbone, np.random.default_rng(0)
    ground = describe_ground(backbone, ground_views(sources_of(bars), random), random)
    blue = sources_of(write_bars(tmp_path / "new", ("blue",), ("blue", "green"), seed=1))
    likeness = Likeness(backbone.channels, 1)
    fit_likeness(likeness, backbone, ground, object_views(blue, 30, random), 0.4)
    scores = {}
    for name in "blue", "red":
        scores[name] = []
        for source in sources_of(write_bars(tmp_path / name, (name,), images=6, seed=2)):
            count, maps = len(source.boxes), backbone(torch.from_numpy(source.whole().pixels)[None])
            zeros = torch.zeros(count, dtype=torch.long)
            found = Found(zeros, torch.tensor(source.boxes.xywha).float(), torch.ones(count), zeros)
            scores[name] += likeness(maps, found, torch.tensor(0.0)).scores.tolist()
    assert np.exp(-0.4) <= min(scores["red"]) <= np.median(scores["red"]) < 0.8 < np.median(scores["blue"])
    assert max(scores["blue"]) <= 1


def test_later_extensions_keep_the_ground_and_earlier_checks(bars, tmp_path):
    first = lookdown.train(bars, tmp_path / "a.safetensors", from_=random_model(), **QUICK)
    data = write_bars(tmp_path / "new", ("blue",), images=3)
    second = lookdown.extend(first, data, tmp_path / "b.safetensors", **QUICK)
    assert Ground.of(second).axes.equal(Ground.of(first).axes)
    assert second.weights["likenesses.1.strengths"].min() > 0.2
    (branch, added), weights = second.spec.branches, second.weights
    second = lookdown.Model(replace(second.spec, branches=(branch, replace(added, classes=("pool",)))), weights)
    for method, checked in {"private": [0, 1, 1], "mds-dist": [0, 1, 0], "erd": [0, 0]}.items():
        third = lookdown.extend(second, data, tmp_path / f"{method}.safetensors", method=method, **QUICK)
        assert [branch.likeness for branch in third.spec.branches] == checked
        assert not checked[1] or np.array_equal(*(m.weights["likenesses.1.prototypes"] for m in (second, third)))
    off = lookdown.extend(first, data, tmp_path / "c.safetensors", epochs=1, set=["crops.size=64", "likeness=0"])
    assert not off.spec.branches[-1].likeness
