"""GFL's assigner and losses, against plain loops, torchvision and numbers worked by hand."""

import math

import numpy as np
import pytest
import torch
from support.heads import all_sites, targets_of
from torchvision.ops import box_iou, generalized_box_iou, sigmoid_focal_loss

from lookdown.model.gfl import atss
from lookdown.model.gfl.heads import TowerGflHead
from lookdown.model.gfl.loss import distribution_focal, side_overlap
from lookdown.model.losses import Losses, focal, quality_focal
from lookdown.model.spec import HeadSpec

STRIDES = (8, 16, 32, 64, 128)


def plain_atss(bounds, sites):
    """{site: object}, by comparing every anchor with every object."""
    half = 4 * sites[:, 2:]
    iou = box_iou(torch.tensor(bounds), torch.tensor(np.hstack([sites[:, :2] - half, sites[:, :2] + half]))).numpy()
    won = {}
    for owner, box in enumerate(bounds):
        order = np.argsort(np.hypot(*(sites[:, :2] - (box[:2] + box[2:]) / 2).T))
        near = np.concatenate([order[sites[order, 2] == stride][:9] for stride in STRIDES])
        for site in near[iou[owner, near] >= iou[owner, near].mean() + iou[owner, near].std(ddof=1)]:
            inside = min(*(sites[site, :2] - box[:2]), *(box[2:] - sites[site, :2])) > 0.01
            if inside and (site not in won or iou[owner, site] > iou[won[site], site]):
                won[site] = owner
    return won


@pytest.mark.parametrize("seed", range(3))
def test_atss_picks_what_a_search_of_all_anchors_picks(seed):
    height, width = 288, 416  # the coarse levels round up
    boxes = np.random.default_rng(seed).uniform((0, 0, 6, 6, 0), (width, height, 200, 200, 0), (30, 5))
    targets, sites = targets_of(boxes, height, width, images=[1] * 30, batch=2), all_sites(height, width, STRIDES)
    site, owner = atss.assign(targets, STRIDES, 8, rescue=False)
    assert len(site) > 100
    assert dict(zip(site - len(sites), owner, strict=True)) == plain_atss(targets.boxes.bounds, sites)


def test_objects_between_sites_get_one_only_by_rescue():
    # The first two share their nearest site, and that is the third's only one.
    targets = targets_of([[35, 35, 3, 3, 0], [29, 35, 3, 3, 0], [32, 32, 4, 4, 0], [90, 90, 40, 40, 0]])
    assert set(atss.assign(targets, STRIDES[:3], 5, rescue=False)[1]) == {2, 3}
    site, owner = atss.assign(targets, STRIDES[:3], 5, rescue=True)
    assert set(owner) == {0, 1, 2, 3}
    assert len(set(site)) == len(site)
    assert np.abs(all_sites(128, 128, STRIDES[:3])[site[owner < 3], :2] - 32).max() <= 8


def test_quality_focal_loss_by_hand():
    # At p = 0.8 against 0.5: -(ln 0.8 + ln 0.2) / 2 × 0.3²
    assert quality_focal(torch.tensor(math.log(4)), torch.tensor(0.5)).item() == pytest.approx(0.916291 * 0.09, 1e-5)


def test_focal_loss_is_torchvisions():
    logits, present = torch.linspace(-6, 6, 20), torch.arange(20.0) % 2
    assert torch.allclose(focal(logits, present), sigmoid_focal_loss(logits, present, alpha=0.25, gamma=2))


def test_giou_is_torchvisions():
    ours, truth = torch.rand(2, 40, 4, generator=torch.Generator().manual_seed(0)) * 5 + torch.tensor([2, 2, -1, -1])
    as_bounds = torch.tensor([-1, -1, 1, 1])
    iou, giou = side_overlap(ours, truth)
    assert torch.allclose(iou, box_iou(ours * as_bounds, truth * as_bounds).diag(), atol=1e-6)
    assert torch.allclose(giou, generalized_box_iou(ours * as_bounds, truth * as_bounds).diag(), atol=1e-6)


def test_distribution_focal_loss_by_hand():
    odds = torch.arange(1.0, 18) / 153
    loss = distribution_focal(odds.log().expand(1, 4, 17), torch.tensor([[2.25, 0.0, -3.0, 40.0]]))
    sides = [0.75 * math.log(3) + 0.25 * math.log(4), 0, 0, 0.1 * math.log(16) + 0.9 * math.log(17)]
    assert loss.item() == pytest.approx(math.log(153) - sum(sides) / 4, 1e-5)


def test_the_whole_loss_and_the_boxes_by_hand():
    """Every site says p = 0.5 and sides of 8 strides. One site lies in the object, 4 pixels from each side."""
    head = TowerGflHead(HeadSpec("gfl", 4, 1), 4, (8, 16, 32), 1)
    for weight in head.output_weights():
        torch.nn.init.zeros_(weight)
    levels = [torch.ones(2, 4, side, side) for side in (8, 4, 2)]
    terms = head.loss(levels, None, targets_of([[24, 24, 8, 8, 0]], 64, 64, batch=2), Losses(1, box=2, anchor=8))
    iou = 1 / 256
    assert terms["classes"].item() == pytest.approx(math.log(2) * (167 * 0.25 + (0.5 - iou) ** 2) / 2, 1e-5)
    assert terms["box"].item() == pytest.approx(2 * 0.5 * (1 - iou), 1e-5)
    assert terms["distribution"].item() == pytest.approx(Losses().distribution * 0.5 * math.log(17), 1e-5)
    expected = [[x, y, 16 * stride, 16 * stride, 0] for x, y, stride in all_sites(64, 64, (8, 16, 32))] * 2
    assert np.allclose(head.predict(levels, None, torch.tensor(0.4)).boxes.detach(), expected, atol=1e-3)
