"""The picture that `lookdown explain` writes. Figures are made without pyplot, so no global state is touched."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure, SubFigure
from matplotlib.patches import Polygon, Rectangle
from numpy.typing import NDArray

from lookdown.files import atomic
from lookdown.geometry import Boxes, Floats, corners
from lookdown.report.explanation import REACH, STEPS, Evidence
from lookdown.report.picture import as_rgb

BOX, POINT, REFINED, PEAK = "#ffd400", "#ff3b30", "#32d74b", "#35d0ff"


def draw_explanation(
    pixels: NDArray[np.uint8], title: str, evidence: Evidence, peaks: Floats, selections: dict[str, Boxes]
) -> Figure:
    """One detection in (H, W, bands) pixels, with its (K, 2) saliency peaks; below it, any selections of sites."""
    rgb = as_rgb(pixels)
    heights = [7, *[6.5 * min(len(rgb) / rgb.shape[1], 1) + 0.5] * bool(selections)]
    figure = Figure((14, sum(heights) + 0.4), layout="constrained")
    figure.suptitle(title, parse_math=False, fontsize="x-large")
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    _overview(figure.add_subfigure(grid[0, 0]).subplots(), rgb, evidence, peaks)
    (_sides if evidence.points is None else _changes)(figure.add_subfigure(grid[0, 1]), rgb, evidence)
    for column, (name, cells) in enumerate(selections.items()):
        _selected(figure.add_subfigure(grid[1, column]).subplots(), rgb, name, cells)
    return figure


def save_figure(figure: Figure, out: Path) -> None:
    with atomic(out) as scratch:
        figure.savefig(scratch, dpi=100)


def _show(axes: Axes, rgb: NDArray[np.uint8], around: Floats | None = None) -> None:
    """The pixels, or a square of them that holds some (N, 2) positions."""
    axes.imshow(rgb, extent=(0, rgb.shape[1], len(rgb), 0), interpolation="bilinear")
    axes.set(xticks=[], yticks=[], facecolor="black")
    if around is not None:
        (x, y), half = (around.min(0) + around.max(0)) / 2, 0.6 * np.ptp(around, axis=0).max() + 4
        axes.set(xlim=(x - half, x + half), ylim=(y + half, y - half))


def _overview(axes: Axes, rgb: NDArray[np.uint8], evidence: Evidence, peaks: Floats) -> None:
    def mark(points: Floats, size: int, colour: str, marker: str, label: str) -> None:
        axes.scatter(points[:, 0], points[:, 1], size, colour, marker=marker, edgecolors="black", label=label)

    outline = corners(evidence.box[None])[0]
    _show(axes, rgb, outline if evidence.points is None else np.vstack([outline, evidence.points]))
    axes.add_patch(Polygon(outline, fill=False, edgecolor=BOX, linewidth=2))
    mark(evidence.site[None], 110, "white", "P", f"site, stride {evidence.stride:.0f}")
    if evidence.points is not None and evidence.refined is not None:
        mark(peaks, 170, PEAK, "*", "saliency peaks")
        mark(evidence.refined, 50, REFINED, "s", "refined points")
        mark(evidence.points, 200, POINT, "o", "sampling points")
        for number, (x, y) in enumerate(evidence.points, 1):
            axes.text(x, y, str(number), color="white", weight="bold", ha="center", va="center_baseline")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, facecolor="0.75", markerscale=0.7)


def _changes(figure: SubFigure, rgb: NDArray[np.uint8], evidence: Evidence) -> None:
    assert evidence.points is not None and evidence.changes is not None
    figure.suptitle("Change of the score when one point moves; red is a better place")
    limit, half = max(np.abs(evidence.changes).max(), 1e-3), (REACH + 0.5 / STEPS) * evidence.stride
    panels, grey = figure.subplots(3, 3), rgb.mean(2)
    for number, (axes, (x, y), change) in enumerate(
        zip(panels.flat, evidence.points, evidence.changes, strict=True), 1
    ):
        extent = x - half, x + half, y + half, y - half
        shown = axes.imshow(change, "RdBu_r", vmin=-limit, vmax=limit, extent=extent, interpolation="bilinear")
        axes.imshow(grey, "gray", alpha=0.3, extent=(0, rgb.shape[1], len(rgb), 0), interpolation="bilinear")
        axes.add_patch(Polygon(corners(evidence.box[None])[0], fill=False, edgecolor="0.25", linewidth=0.8))
        axes.scatter(x, y, s=20, c="black")
        axes.set(xlim=extent[:2], ylim=extent[2:], xticks=[], yticks=[])
        axes.set_title(f"{number}: {change.min():+.3f} to {change.max():+.3f}", fontsize="medium")
    figure.colorbar(shown, ax=panels, shrink=0.8)


def _sides(figure: SubFigure, _: NDArray[np.uint8], evidence: Evidence) -> None:
    assert evidence.sides is not None and evidence.distances is not None
    figure.suptitle("Where each side may lie. A wide spread is an unclear edge.")
    figure.supxlabel("model pixels from the site")
    panels = figure.subplots(2, 2, sharex=True, sharey=True).flat
    for axes, name, odds in zip(panels, ("left", "top", "right", "bottom"), evidence.sides, strict=True):
        axes.bar(evidence.distances, odds, 0.9 * evidence.stride)
        axes.axvline(odds @ evidence.distances, color=POINT)
        axes.set_title(name)


def _selected(axes: Axes, rgb: NDArray[np.uint8], name: str, cells: Boxes) -> None:
    _show(axes, rgb)
    axes.add_patch(Rectangle((0, 0), rgb.shape[1], len(rgb), color="black", alpha=0.25))
    cells = cells[np.lexsort((cells.scores, -cells.xywha[:, 2]))]  # fine cells on top
    drawn = PolyCollection(list(cells.corners), array=cells.scores, cmap="plasma", clim=(0, 1), alpha=0.6)
    axes.add_collection(drawn, autolim=False)
    axes.figure.colorbar(drawn, ax=axes, shrink=0.7, label="old-class score")
    axes.set_title(f"{name} selects {len(cells):,} sites to distil")
