from dataclasses import replace

import numpy as np
import pytest
import shapely

from lookdown.evaluation import Outcome, best_threshold, match, score
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.geometry import Boxes


def row(*xs, **fields):
    """Boxes of 20 x 10 pixels along one line."""
    return Boxes([(x, 50, 20, 10, 0) for x in xs], **fields)


def dataset(boxes, classes=("ship",), area=None, oriented=True):
    return Dataset(tuple(classes), (LabelledImage("a", None, boxes, area),), "test", oriented)


def plain_ap(data, found, label, threshold, voc07):
    """The devkit's procedure, one detection at a time, on shapely's overlaps."""
    truth = {image.name: image.boxes[image.boxes.labels == label] for image in data.images}
    rows = [
        (value, name, shapely.Polygon(quad))
        for name, boxes in found.items()
        for value, own, quad in zip(boxes.scores, boxes.labels, boxes.outlines, strict=True)
        if own == label
    ]
    taken, hits = set(), []
    for _, name, shape in sorted(rows, key=lambda row: -row[0]):
        others = shapely.polygons(truth[name].outlines)
        ious = shapely.area(shapely.intersection(shape, others)) / shapely.area(shapely.union(shape, others))
        if ious.max(initial=0) <= threshold:
            hits.append(False)
        elif not truth[name].difficult[ious.argmax()]:
            hits.append((name, ious.argmax()) not in taken)
            taken.add((name, ious.argmax()))
    recall = np.cumsum(hits) / sum((~boxes.difficult).sum() for boxes in truth.values())
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    if voc07:
        return 100 * np.mean([precision[recall >= level].max(initial=0) for level in np.arange(0, 1.1, 0.1)])
    return 100 * sum(step * precision[k:].max() for k, step in enumerate(np.diff(recall, prepend=0)))


@pytest.mark.parametrize("voc07", [False, True])
def test_crowded_scenes_agree_with_a_plain_implementation(voc07):
    rng = np.random.default_rng(0)
    images, found = [], {}
    for name, count in (("a", 25), ("b", 0), ("c", 15)):
        quads = Boxes(rng.uniform([0, 0, 30, 15, 0], [90, 90, 50, 25, 1], (count, 5))).corners
        truth = Boxes.from_quads(quads + rng.normal(0, 2, quads.shape), rng.integers(0, 2, count))
        images.append(LabelledImage(name, None, replace(truth, difficult=rng.random(count) < 0.2)))
        guesses = Boxes.concatenate([truth, truth, row(10, 30)])
        xywha = guesses.xywha + rng.normal(0, [2, 2, 2, 2, 0.05], guesses.xywha.shape)
        found[name] = Boxes(xywha, guesses.labels, rng.random(len(guesses)))
    data = Dataset(("ship", "plane"), tuple(images), "test")
    scores = score(data, found, data.classes, voc07=voc07)
    expected = np.array([[plain_ap(data, found, k, t / 20, voc07) for t in range(10, 20)] for k in (0, 1)])
    assert [entry.ap50 for entry in scores.classes.values()] == pytest.approx(expected[:, 0])
    assert [scores.map50, scores.map75, scores.map] == pytest.approx([*expected.mean(0)[[0, 5]], expected.mean()])
    assert 0 < scores.map75 < scores.map50 < 100


def test_a_case_worked_by_hand():
    # True, false, true, of four objects: precision 1 up to recall 1/4, then 2/3 up to 1/2.
    data, found = dataset(row(0, 100, 200, 300)), {"a": row(0, 900, 100, scores=[0.9, 0.8, 0.7])}
    assert score(data, found, ["ship"]).map50 == pytest.approx(100 * (1 + 2 / 3) / 4)
    assert score(data, found, ["ship"], voc07=True).map50 == pytest.approx(100 * (3 + 3 * 2 / 3) / 11)


def test_the_devkits_rules():
    truth = row(0, 4, 100, 200, difficult=[False, False, True, False])
    half = Boxes([(195, 50, 10, 10, 0)], scores=[0.1])
    found = Boxes.concatenate([row(0, 1, 100, 100, scores=[0.8, 0.9, 0.7, 0.6]), half])
    matching = match(dataset(truth), {"a": found}, ["ship"])
    assert matching.nearest.tolist() == [0, 0, 2, 2, 3]
    # A second claim fails although the neighbour is free; difficult objects absorb any number; 0.5 is not above 0.5.
    assert matching.outcomes().tolist() == [Outcome.FALSE, Outcome.TRUE, *[Outcome.IGNORED] * 2, Outcome.FALSE]


def test_classes_are_matched_by_name():
    data = dataset(row(0, 100, 200, labels=[0, 1, 2]), ["ship", "plane", "harbor", "unused"])
    scores = score(data, {"a": row(100, 0, 200, labels=[0, 1, 2]), "b": row(0)}, ["plane", "Ship", "tank"])
    assert {name: entry.ap50 for name, entry in scores.classes.items()} == {"ship": 100, "plane": 100, "harbor": 0}
    assert scores.map50 == pytest.approx(200 / 3)
    assert [note.split(": ")[1].split(".")[0] for note in scores.notes] == ["tank", "b", "unused", "harbor"]
    assert str(scores).splitlines()[-2].split() == "mean of the detector's 2 2 2 100.00 100.00 100.00".split()  # noqa: SIM905


def test_only_labelled_ground_counts():
    data = dataset(row(50, 99, 300), area=shapely.box(0, 0, 100, 100))
    matching = match(data, {"a": row(500, 101, 20, 300)}, ["ship"])
    assert matching.objects.tolist() == [2]
    assert matching.outcomes().tolist() == [Outcome.IGNORED, Outcome.TRUE, Outcome.FALSE, Outcome.IGNORED]


def test_labels_without_orientation_meet_upright_bounds():
    found = Boxes([(50, 50, 60, 8, 0.8)])
    assert score(dataset(found.upright(), oriented=False), {"a": found}, ["ship"]).map == 100
    assert score(dataset(found.upright()), {"a": found}, ["ship"]).map == 0


def test_voc07_counts_the_last_pixel_of_horizontal_boxes():
    data, found = dataset(Boxes.from_bounds([[0, 0, 9, 9]]), oriented=False), {"a": Boxes.from_bounds([[0, 0, 9, 4]])}
    assert match(data, found, ["ship"]).iou == pytest.approx([4 / 9])
    assert match(data, found, ["ship"], voc07=True).iou == pytest.approx([5 / 10])


def test_thousands_of_objects_in_one_image():
    boxes = Boxes([(10 * (k % 100), 10 * (k // 100), 8, 4, 0.3) for k in range(12_000)])
    assert score(dataset(boxes), {"a": boxes}, ["ship"]).map == 100


def test_nothing_found_and_nothing_to_find():
    assert score(dataset(row(0)), {}, ["ship"]).classes["ship"].ap50 == 0
    for data in (dataset(row()), Dataset((), (), "test")):
        scores = score(data, {"a": row(0)}, ["ship"])
        assert (scores.classes, scores.map) == ({}, 0) and "mean" in str(scores)


def test_the_threshold_falls_well_inside_the_gap_between_true_and_false():
    data = dataset(row(0, 100, 200))
    found = {"a": row(0, 100, 200, 500, 600, 700, scores=[0.9, 0.85, 0.8, 0.3, 0.2, 0.1])}
    assert best_threshold(match(data, found, ["ship"])) == pytest.approx(0.55, abs=0.03)
    assert best_threshold(match(data, {}, ["ship"])) == 0.3


def test_a_detection_meets_only_its_own_images_objects_however_far_out_it_lies(monkeypatch):
    monkeypatch.setattr("lookdown.evaluation.matching.AT_ONCE", 2)
    data = Dataset(("ship",), tuple(LabelledImage(name, None, row(10, 50)) for name in "abc"), "test")
    beyond = np.arange(71, 130, 4)  # where the next image's objects would lie if images stood side by side
    matching = match(data, {"a": row(50, *beyond, 1e300), "c": row(-40, 10)}, ["ship"])
    assert matching.nearest.tolist() == [1, *[-1] * (len(beyond) + 2), 4]
