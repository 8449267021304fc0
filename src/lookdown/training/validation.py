"""The validation data of a run: kept apart from the training data, checked at the start, and scored at the end."""

from dataclasses import dataclass, replace

from lookdown.evaluation import Scores, predict_dataset, score
from lookdown.formats.dataset import Dataset, LabelledImage
from lookdown.formats.ground import on_ground
from lookdown.imagery import open_for
from lookdown.inference.scale import match_scale
from lookdown.messages import say, some
from lookdown.model.file import Model
from lookdown.model.spec import ModelSpec
from lookdown.training.options import Options
from lookdown.training.sample import sample


def apart_from(data: Dataset, val: Dataset | None) -> Dataset:
    """The training data without the images, and the ground of shared rasters, that validation has."""
    theirs = {image.path: image for image in val.images} if val else {}
    shared = [image.name for image in data.images if image.path in theirs]
    if not shared:
        return data
    images = tuple(filter(None, (_outside(image, theirs.get(image.path)) for image in data.images)))
    if not any(len(image.boxes) for image in images):
        say("The validation data covers all the training objects, so its scores say nothing about new imagery.")
        return data
    say(f"What validation covers of {some(shared)} is left out of training.")
    return replace(data, images=images)


def _outside(image: LabelledImage, theirs: LabelledImage | None) -> LabelledImage | None:
    if theirs is None:
        return image
    if image.area is None or theirs.area is None:
        return None
    area = image.area.difference(theirs.area)
    return replace(image, area=area, boxes=on_ground(image.boxes, area)) if area.area > 1 else None


@dataclass(frozen=True)
class Validation:
    data: Dataset
    options: Options
    scale: float | None
    """In place of the model's own."""
    scales: dict[str, float]
    """What each image is seen at, by its name."""

    @classmethod
    def checked(cls, data: Dataset, spec: ModelSpec, options: Options, scale: float | None) -> "Validation":
        """Open every image as the model will, so that one that does not suit it stops the run before it begins."""
        scales = {}
        for image in data.images:
            assert image.path is not None
            with open_for(image.path, spec.band_names, options.bands) as raster:
                metres = options.resolution or image.resolution or raster.resolution
            scales[image.name] = match_scale(spec, image.name, scale, metres)
        return cls(data, options, scale, scales)

    def sample(self, share: float) -> "Validation":
        if share < 1:
            say("To keep to --minutes, a sample of the validation data is scored. `lookdown evaluate` scores all.")
        return replace(self, data=sample(self.data, self.scales, share))

    def scores(self, model: Model) -> Scores:
        bands, metres = self.options.bands, self.options.resolution
        found = predict_dataset(model, self.data, scale=self.scale, bands=bands, resolution=metres, runtime="torch")
        return score(self.data, found, model.classes)
