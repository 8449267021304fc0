"""What a model file says about itself: enough to rebuild the network and to prepare its input."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class BackboneSpec:
    """A timm network used as a feature extractor."""

    name: str
    mean: tuple[float, ...]
    """Per band, subtracted from 8-bit pixels."""
    std: tuple[float, ...]


@dataclass(frozen=True)
class PyramidSpec:
    """A feature pyramid. `light` is the default's; the others are the FPNs of GFL and of Oriented RepPoints."""

    kind: Literal["light", "gfl", "reppoints"] = "light"
    width: int = 64
    strides: tuple[int, ...] = (8, 16, 32)
    adapters: int = 0
    """Residual blocks on the backbone's coarse maps, which make up for a backbone that was not trained for it."""


@dataclass(frozen=True)
class HeadSpec:
    """A head. `sparse-points`, the default, samples and refines at candidate sites only; `dense-points` is the paper's.

    `gfl` is the paper's horizontal head, and `light-gfl` the default for horizontal boxes.
    """

    kind: Literal["sparse-points", "dense-points", "gfl", "light-gfl"] = "sparse-points"
    width: int = 256
    """Hidden channels: of the towers in the papers' heads, of the layers at candidate sites in the others."""
    depth: int = 2
    """Refinements in the sparse head; convolutions per tower in the others."""
    plain_classes: bool = False
    """In the dense point head, a plain convolution in place of the class branch's deformable one."""
    base_offset: bool = False
    """In the dense point head, the initial points are offsets from a 3×3 grid, and not from the site."""
    patch: int = 0
    """In the sparse head, box refinements also read this many by this many pixels around the box; a multiple of 4."""
    emphasis: float = 1.0
    """In the sparse head's score, each stage counts this many times as much as the one before it."""
    near_peak: float = 0.0
    """In the sparse head, a site is refined only if its coarse score is at least this share of its best neighbour's."""

    @property
    def oriented(self) -> bool:
        return self.kind.endswith("points")


@dataclass(frozen=True)
class BranchSpec:
    """One head and the classes that it owns."""

    classes: tuple[str, ...]
    head: HeadSpec
    pyramid: int = 0
    """Index into the model's pyramids, which branches may share."""
    threshold: float = 0.3
    """The default score threshold of its classes."""
    shift: tuple[float, float] = (0.0, 0.0)
    """Added to its boxes' centres, in model pixels: where the training labels lay relative to their objects."""
    longest: float = 256.0
    """The longest side among its training objects, in model pixels."""
    recipe: dict[str, str | int | float | bool] = field(default_factory=dict)
    """How it was trained, for people to read."""
    likeness: bool = False
    """Whether its scores fall for boxes that are unlike the training objects of their class."""


@dataclass(frozen=True)
class ModelSpec:
    """A whole model. A class's label is its index in `classes`."""

    backbone: BackboneSpec
    pyramids: tuple[PyramidSpec, ...]
    branches: tuple[BranchSpec, ...]
    scale: float = 1.0
    """Model pixels per training-image pixel."""
    resolution: float | None = None
    """Metres per training-image pixel, if known. A model pixel covers `resolution / scale` metres."""
    band_names: tuple[str, ...] = ("red", "green", "blue")
    """What each input band held in training."""
    radiometry: Literal["stretch"] = "stretch"
    """How pixels become 8-bit: 8-bit data as it is, anything else by one stretch per scene."""
    card: dict[str, str] = field(default_factory=dict)
    """What its makers say of it, by heading: its data, terms and scores."""

    @property
    def bequest(self) -> dict[str, str]:
        """The part of the card that also holds for a model made from this one."""
        return {heading: text for heading, text in self.card.items() if heading in ("Data", "Terms")}

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(name for branch in self.branches for name in branch.classes)

    @property
    def bands(self) -> int:
        return len(self.band_names)

    @property
    def thresholds(self) -> tuple[float, ...]:
        """The default score threshold of each class."""
        return tuple(branch.threshold for branch in self.branches for _ in branch.classes)

    @property
    def stride(self) -> int:
        """The network's input sides must be multiples of this; windows shifted by it see the same sites."""
        return max(32, *(max(pyramid.strides) for pyramid in self.pyramids))

    @property
    def longest(self) -> float:
        return max(branch.longest for branch in self.branches)

    @property
    def oriented(self) -> bool:
        return any(branch.head.oriented for branch in self.branches)
