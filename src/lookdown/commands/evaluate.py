"""`lookdown evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lookdown.commands.lists import band_list, name_list
from lookdown.commands.models import ModelArgument
from lookdown.errors import LookdownError
from lookdown.evaluation import Scores, best_threshold, predict_dataset, score
from lookdown.formats.dota_results import Results, read_results
from lookdown.formats.names import class_key
from lookdown.inference.runtime import RuntimeName
from lookdown.messages import say, some
from lookdown.model.file import Model, as_model

if TYPE_CHECKING:
    from lookdown.formats.dataset import Dataset


def evaluate(
    model_or_results: ModelArgument,
    data: str | Path,
    *,
    voc07: bool = False,
    json: bool = False,
    report: str | Path | None = None,
    images: str | Path | None = None,
    classes: str | Sequence[str] | None = None,
    class_column: str | None = None,
    area: str | Path | None = None,
    bands: str | Sequence[int] | None = None,
    resolution: float | None = None,
    scale: float | None = None,
    runtime: RuntimeName | None = None,
    overwrite: bool = False,
) -> Scores | dict[str, object]:
    """Score a model, or a folder of results, against labels: AP by class, on whole scenes.

    Parameters
    ----------
    model_or_results
        A model file, or a folder of Task1_<class>.txt (oriented) or Task2_<class>.txt (horizontal) files.
    data
        A folder or a label file, as it is. Of a folder with several splits, the validation split is scored.
    voc07
        The 11-point AP of the DOTA devkit and of most papers, in place of all-point AP.
    json
        Give one JSON object in place of the table.
    report
        Also write this .html page: curves, a confusion matrix, and pictures of the worst mistakes.
    images
        The image, or folder of images, that the labels describe, if they do not lie beside them.
    classes
        Score only these classes, as a,b.
    class_column
        The column of GIS labels that holds the class.
    area
        Polygons of the ground that was labelled. Nothing outside them counts.
    bands
        The bands to give the model, counted from 1, as 3,2,1.
    resolution
        Metres per pixel, in place of what the images or their labels say.
    scale
        Model pixels per image pixel. By default the model's own.
    runtime
        What runs the model. By default the fastest here.
    overwrite
        Replace whatever is at --report. An earlier report is replaced without it.
    """
    from lookdown.formats.read import read_dataset

    source = model_or_results.path if isinstance(model_or_results, Model) else model_or_results
    if report is not None:
        from lookdown.report.evaluation import check_report, write_report

        check_report(Path(report), overwrite, [path for path in (source, data, images, area) if path])
    detector = _open(model_or_results)
    about = detector.spec if isinstance(detector, Model) else detector
    if isinstance(detector, Results) and any(option is not None for option in (bands, resolution, scale, runtime)):
        raise LookdownError(
            f"{model_or_results} holds results. Leave out --bands, --resolution, --scale and --runtime."
        )
    truth = read_dataset(
        data,
        split="val",
        images=images,
        classes=name_list(classes),
        area=area,
        class_column=class_column,
        horizontal=not about.oriented,
        need_images=isinstance(detector, Model),
    )
    for note in truth.notes:
        say(note)
    _check_classes(truth, about.classes, data)

    if isinstance(detector, Model):
        found = predict_dataset(
            detector, truth, scale=scale, bands=band_list(bands), resolution=resolution, runtime=runtime
        )
    else:
        found = detector.found
    scores = score(truth, found, about.classes, voc07=voc07)
    if found and len(scores.matching.strays) == len(found):
        raise LookdownError(
            f"{model_or_results} is about the images {some(found, 3)}, but {data} labels "
            f"{some((image.name for image in truth.images), 3)}. Give the labels of the same images; "
            "a result's line starts with the image's name without its suffix."
        )
    for note in scores.notes:
        say(note)
    if report is not None:
        limits = detector.spec.branches if isinstance(detector, Model) else best_threshold(scores.matching)
        write_report(Path(report), scores, Path(source or "model").name, str(data), limits, band_list(bands))
        say(f"Wrote {report}.")
    return scores.as_dict() if json else scores


def _open(source: str | Path | Model) -> Model | Results:
    if isinstance(source, Model) or Path(source).is_file():
        return as_model(source)
    if not Path(source).is_dir():
        raise LookdownError(f"{source} does not exist. Give a model file or a folder of results.")
    return read_results(Path(source))


def _check_classes(truth: "Dataset", classes: Sequence[str], data: str | Path) -> None:
    """Refuse, before any detection, labels on which every score would be 0 or undefined."""
    if all(image.boxes.difficult.all() for image in truth.images):
        raise LookdownError(f"{data} has no objects to find, or only difficult ones. AP needs at least one.")
    if set(map(class_key, classes)).isdisjoint(map(class_key, truth.classes)):
        raise LookdownError(
            f"The detector's classes ({some(classes, 20)}) are not among those of {data} ({some(truth.classes, 20)}). "
            "Classes are matched by name: rename them, or give other labels."
        )
