"""Running a model over the images of a data set."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lookdown.errors import LookdownError
from lookdown.formats.dataset import Dataset
from lookdown.geometry import Boxes
from lookdown.messages import progress

if TYPE_CHECKING:
    from lookdown.inference.runtime import RuntimeName
    from lookdown.model.file import Model


def predict_dataset(
    model: "Model",
    data: Dataset,
    *,
    scale: float | None = None,
    bands: Sequence[int] | None = None,
    resolution: float | None = None,
    runtime: "RuntimeName | None" = None,
) -> dict[str, Boxes]:
    """The detections in each whole image, by its name, down to a score so low that AP is not cut short.

    `resolution` replaces what the labels, or else the image, say.
    """
    from lookdown.imagery import open_for
    from lookdown.inference.merge import RANKING_SCORE
    from lookdown.inference.runtime import open_runtime
    from lookdown.inference.scale import match_scale, tell_resampling
    from lookdown.inference.scene import detect_raster

    network = open_runtime(model, runtime)
    found: dict[str, Boxes] = {}
    scales = []
    with progress("Detecting") as update:
        for image in data.images:
            if image.path is None:
                raise LookdownError(f"The labels of {image.name} have no image. Say where it is with --images.")
            area = image.area
            if area is not None and len(image.boxes):
                # The box of an object on the border may be centred just beyond it.
                area = area.buffer(image.boxes.xywha[:, 2:4].max() / 2)
            with open_for(image.path, model.spec.band_names, bands) as raster:
                metres = resolution or image.resolution or raster.resolution
                scales.append(match_scale(model.spec, raster.name, scale, metres))
                found[image.name] = detect_raster(network, raster, score=RANKING_SCORE, scale=scales[-1], area=area)
            update(len(found) / len(data.images), "")
    if scale is None:
        tell_resampling(model.spec, scales)
    return found
