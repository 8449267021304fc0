"""The papers' presets. They state every value, so that no change of a default moves them."""

from dataclasses import replace

from lookdown.model.losses import Losses
from lookdown.model.spec import HeadSpec, PyramidSpec
from lookdown.training.recipe import Cropping, Preset, Schedule

LEVELS = (8, 16, 32, 64, 128)
TILES = Cropping(
    size=800,
    batch=2,
    mosaic=False,
    context=(24, 128),
    background=0.5,
    revisits=0,
    variety=0.0,
    strange=False,
    rotate=False,
    turns=1,
    zoom=1.0,
    colour=0.0,
)
SGD = Schedule(
    optimiser="sgd",
    rate=0.0025,
    backbone_rate=1.0,
    decay=1e-4,
    warm_up=0.03,
    hold=0.3,
    drops=(16 / 24, 22 / 24),
    warm_up_steps=500,
    warm_up_from=0.001,
    clip=1e9,
    frozen_stride=4,
    frozen_statistics=True,
)
LOSSES = Losses(
    classes=1.0,
    refine=1.0,
    init=0.375,
    guidance=0.2,
    corners=0.0,
    border=0.1,
    assigner="dda",
    matches=1,
    candidates=25,
    class_cost=2.0,
    overlap_cost=2.0,
    centre_cost=5.0,
    repulsion_cost=2.0,
    box=2.0,
    distribution=0.25,
    anchor=8.0,
    rescue=False,
)

GFL = Preset(
    name="gfl-r50",
    backbone="resnet50.tv_in1k",
    pyramid=PyramidSpec("gfl", 256, LEVELS, adapters=0),
    head=HeadSpec("gfl", width=256, depth=4),
    adaptive=False,
    calibrate=False,
    likeness=0.0,
    crops=TILES,
    schedule=SGD,
    losses=LOSSES,
    epochs=24,
)
SGR = replace(
    GFL,
    name="sgr-r50",
    pyramid=PyramidSpec("reppoints", 256, LEVELS, adapters=0),
    head=HeadSpec("dense-points", width=256, depth=3, plain_classes=False, base_offset=False),
    crops=replace(TILES, size=1024, batch=8, turns=2, zoom=1.25),
    schedule=replace(SGD, rate=0.01, drops=(24 / 40, 32 / 40, 38 / 40), warm_up_from=1 / 3, clip=35.0),
    epochs=40,
)
PAPERS = [
    GFL,
    SGR,
    replace(SGR, name="sgr-r101", backbone="resnet101.tv_in1k"),
    replace(
        SGR,
        name="sgr-swin-t",
        backbone="swin_tiny_patch4_window7_224.ms_in1k",
        schedule=replace(SGR.schedule, frozen_stride=0),
    ),
    replace(
        SGR,
        name="oriented-reppoints-r50",
        schedule=replace(SGR.schedule, rate=0.008),
        losses=replace(LOSSES, guidance=0.0, assigner="apaa"),
    ),
]
