"""The papers' protocols and table rows as data, with the figures that the papers print."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Protocol:
    train: tuple[str, ...]
    test: str
    old: tuple[str, ...] = ()
    """The base model's classes; none in the oriented protocols, which have one step."""
    new: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    """What the data set changes in the papers' presets."""
    scale: float = 1.0
    epochs: int | None = None
    voc07: bool = True
    base_images: str = "holding"
    printed: dict[str, tuple[float, ...]] = field(default_factory=dict)
    """By row: the paper's mAP, or its old and new mAP."""
    quoted: dict[str, tuple[float, float, float, float]] = field(default_factory=dict)
    """Methods that the paper only quotes: old, its Diff, new, its Diff."""


@dataclass(frozen=True)
class Row:
    """A preset to train, or else a method with which to extend the base model."""

    preset: str | None = None
    method: str | None = None
    settings: tuple[str, ...] = ()


def distil(method: str = "mds-dist", **switches: object) -> Row:
    return Row(method=method, settings=tuple(f"distil.{name}={str(value).lower()}" for name, value in switches.items()))


FULL = {"joint": Row("gfl-r50"), "mds-dist": distil()}
ERD = {"erd": distil("erd")}
INCREMENTAL = {
    "methods": FULL | ERD | {"finetune": distil("finetune"), "private": distil("private")},
    "table-1": FULL
    | ERD
    | {
        "erd-dist": distil("erd", loss="dist"),
        "one-head-all-sites": distil(branch=False, selection="none", loss="squared"),
        "one-head-mds": distil(branch=False, loss="squared"),
        "one-head-mds-dist": distil(branch=False),
        "two-heads-all-sites": distil(selection="none", loss="squared"),
        "two-heads-mds": distil(loss="squared"),
    },
    "table-2": FULL | ERD | {"features-only": distil("finetune", features=1), "mds-dist-features": distil(features=1)},
    "table-8": FULL | {f"softmax-{value}": distil(softmax=value) for value in (0.5, 1, 2, 3)},
    "k": FULL | {f"k-{a}-{b}": distil(k1=a, k2=b) for a in (1, 2) for b in (1, 2, 3) if (a, b) != (2, 1)},
    "alpha-beta": FULL | {"inter-only": distil(intra=0), "intra-only": distil(inter=0)},
    "anchor": FULL | {"mds-dist-anchor": distil(anchor=1)},
}
SGR = {"sgr-r50": Row("sgr-r50")}
ORIENTED = {
    "methods": SGR,
    "backbones": SGR | {name: Row(name) for name in ("sgr-r101", "sgr-swin-t")},
    "table-5": {
        "baseline": Row("oriented-reppoints-r50"),
        "plain-classes": Row("oriented-reppoints-r50", settings=("head.plain_classes=true",)),
        "guidance": Row("sgr-r50", settings=("losses.assigner=apaa",)),
    }
    | SGR,
    "lambda3": SGR
    | {f"lambda3-{v}": Row("sgr-r50", settings=(f"losses.guidance={v}",)) for v in (0.1, 0.15, 0.25, 0.3)},
    "mu4": SGR | {f"mu4-{v}": Row("sgr-r50", settings=(f"losses.repulsion_cost={v}",)) for v in (1, 1.5, 2.5)},
    "extras": SGR
    | {
        "base-offset": Row("sgr-r50", settings=("head.base_offset=true",)),
        "six-matches": Row("sgr-r50", settings=("losses.matches=6",)),
    },
}


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


DIOR_OLD = names("airplane baseballfield bridge groundtrackfield vehicle ship tenniscourt airport chimney dam")
DIOR_NEW = names(
    "basketballcourt expressway-service-area expressway-toll-station golffield harbor overpass stadium storagetank "
    "trainstation windmill"
)
DIOR = tuple(sorted(DIOR_OLD + DIOR_NEW))
DOTA = names(
    "plane baseball-diamond bridge ground-track-field small-vehicle large-vehicle ship tennis-court "
    "basketball-court storage-tank soccer-ball-field roundabout harbor swimming-pool helicopter"
)
NWPU = names(
    "airplane ship storage-tank baseball-diamond tennis-court basketball-court ground-track-field harbor bridge vehicle"
)
WHOLE_IMAGES = ("crops.background=1", "crops.size=800", "crops.zoom=1")
"""Each crop is one image, drawn at random."""

DIOR_PRINTED: dict[str, tuple[float, ...]] = {
    "joint": (70.40, 65.91),
    "mds-dist": (69.93, 65.88),
    "erd": (67.99, 65.28),
    "erd-dist": (68.18, 64.74),
    "one-head-all-sites": (62.56, 61.54),
    "one-head-mds": (68.26, 64.10),
    "one-head-mds-dist": (68.25, 63.80),
    "two-heads-all-sites": (68.05, 64.38),
    "two-heads-mds": (69.53, 65.84),
    "features-only": (54.70, 59.20),
    "mds-dist-features": (68.90, 65.70),
    "softmax-0.5": (68.77, 65.90),
    "softmax-1": (69.09, 65.93),
    "softmax-2": (69.31, 65.50),
    "softmax-3": (67.24, 64.84),
}
DOTA_PRINTED = {"sgr-r50": 76.88, "sgr-r101": 77.55, "sgr-swin-t": 78.45}
DOTA_PRINTED |= {"baseline": 75.97, "plain-classes": 76.05, "guidance": 76.24}
DOTA_PRINTED |= {"lambda3-0.1": 75.93, "lambda3-0.15": 76.74, "lambda3-0.25": 76.18, "lambda3-0.3": 75.66}
DOTA_PRINTED |= {"mu4-1": 76.45, "mu4-1.5": 76.48, "mu4-2.5": 76.57}

TRAINVAL = ("train", "val")
PROTOCOLS = {
    "dior-10+10": Protocol(
        TRAINVAL,
        "test",
        DIOR_OLD,
        DIOR_NEW,
        WHOLE_IMAGES,
        printed=DIOR_PRINTED,
        quoted={
            "Fast-IL": (31.00, -2.50, 19.40, -14.70),
            "Faster-IL": (36.70, -10.70, 47.00, -0.70),
            "FPN-IL": (68.74, -0.62, 68.11, -3.20),
        },
    ),
    "dior-alphabetical": Protocol(TRAINVAL, "test", DIOR[:10], DIOR[10:], WHOLE_IMAGES, printed=DIOR_PRINTED),
    "dota-8+7": Protocol(
        ("train",),
        "val",
        DOTA[:8],
        DOTA[8:],
        printed={"joint": (70.94, 55.73), "mds-dist": (70.23, 57.73), "erd": (66.70, 53.27)},
        quoted={
            "Fast-IL": (25.95, -0.83, 12.97, -9.61),
            "Faster-IL": (36.13, -5.41, 26.41, -0.44),
            "FPN-IL": (69.56, -0.59, 60.64, -0.19),
        },
    ),
    "nwpu-5+5": Protocol(("train",), "val", NWPU[:5], NWPU[5:], voc07=False, base_images="holding-or-empty"),
    "dota": Protocol(("train",), "val", printed={row: (value,) for row, value in DOTA_PRINTED.items()}),
    # The images are typically about 1200 × 800, which this scale fits into the paper's 800 × 512.
    "hrsc2016": Protocol(
        TRAINVAL,
        "test",
        settings=(*WHOLE_IMAGES, "crops.turns=1"),
        scale=0.64,
        epochs=120,
        printed={"sgr-r50": (90.67,)},
    ),
    "dior-r": Protocol(TRAINVAL, "test", settings=WHOLE_IMAGES, printed={"sgr-r50": (67.28,)}),
    "ucas-aod": Protocol(TRAINVAL, "test", printed={"sgr-r50": (90.66,)}),
    "nwpu": Protocol(("train",), "val", voc07=False),
}
