"""The values that make up a way of training."""

from dataclasses import dataclass
from typing import Literal

from lookdown.model.losses import Losses
from lookdown.model.spec import HeadSpec, PyramidSpec


@dataclass(frozen=True)
class Cropping:
    """How training crops are made. Sizes are in model pixels."""

    size: int = 512
    batch: int = 2
    mosaic: bool = True
    """Fill a crop with many small windows, each around an object, in place of one large window."""
    context: tuple[float, float] = (24, 128)
    """The range of ground that a mosaic window adds to a small object's width and height. Larger ones get more."""
    background: float = 0.25
    """The share of windows that are placed at random, not on an object."""
    revisits: int = 2
    """Up to this many of those windows in a crop show the ground of a recent false alarm."""
    variety: float = 0.5
    """From 0 to 1: how much more often a class's objects are shown if they are of a rare size, or crowded."""
    strange: bool = False
    """Those windows vary far more in scale and colour, and so stand in for ground that the images lack."""
    rotate: bool = True
    turns: int = 4
    """Where windows do not rotate, they take one of 4 quarter turns, 2 half turns or 1. They are mirrored as well."""
    zoom: float = 1.6
    """Windows are enlarged or reduced by up to this factor."""
    colour: float = 0.35
    """The strength of changes to brightness, contrast and saturation."""


@dataclass(frozen=True)
class Schedule:
    """The optimiser and its learning rate."""

    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    rate: float = 4e-3
    backbone_rate: float = 0.15
    """The backbone's share of the rate."""
    decay: float = 0.02
    warm_up: float = 0.03
    """The share of the run over which the rate rises. It then holds, and falls to zero in a line."""
    hold: float = 0.3
    drops: tuple[float, ...] = ()
    """Shares of the run at which the rate falls tenfold, in place of the line."""
    warm_up_steps: int = 0
    """If given, the rate rises over this many steps in place of `warm_up`."""
    warm_up_from: float = 0.05
    clip: float = 10.0
    frozen_stride: int = 4
    """The backbone up to this stride is not trained; 0 trains all of it."""
    frozen_statistics: bool = False
    """Keep ImageNet's BatchNorm statistics in the whole backbone."""


@dataclass(frozen=True)
class Distillation:
    """How `extend` keeps old classes when it trains shared weights. The defaults are the dual-branch paper's."""

    branch: bool = True
    """New classes get a head of their own, in place of new rows in the last head."""
    selection: Literal["mds", "ers", "none"] = "mds"
    k1: float = 2.0
    k2: float = 1.0
    """MDS's thresholds, in standard deviations: within each channel, then over the sites."""
    loss: Literal["dist", "squared"] = "dist"
    inter: float = 1.0
    """α: DIST's correlation over the classes."""
    intra: float = 1.0
    """β: its correlation over the sites."""
    softmax: float = 0.0
    """If above 0, DIST compares softmaxes at this temperature in place of sigmoids."""
    classes: float = 1.0
    """λ1."""
    boxes: float = 1.0
    """λ2: localisation distillation, or the distance between point sets."""
    features: float = 0.0
    """Squared error between the pyramids."""
    anchor: float = 0.0
    """Quality focal loss against the teacher's scores at all sites, which holds the scale that DIST leaves free."""


@dataclass(frozen=True)
class Preset:
    """Sizes and recipe values. The default and the papers' presets run the same code."""

    name: str = "default"
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    pyramid: PyramidSpec = PyramidSpec(adapters=1)
    head: HeadSpec = HeadSpec(depth=3, patch=20, emphasis=1.5, near_peak=0.88)
    adaptive: bool = True
    """Choose the scale, the pyramid's levels and the crop size from the labels."""
    calibrate: bool = True
    """Hold some images out for most of the run, to choose the score threshold on."""
    likeness: float = 0.4
    """How far the scores of added classes fall for boxes unlike their objects. A model trained with 0 allows none."""
    crops: Cropping = Cropping()
    schedule: Schedule = Schedule()
    losses: Losses = Losses()
    epochs: int | None = None
    """The budget when none is given; None picks minutes from the amount of data."""
    distil: Distillation | None = None
    """Set by the methods of `extend` that distil."""
