"""The facts about a data set, a raster or a model, as plain values that suit both JSON and `as_text`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.formats.dataset import Dataset
from lookdown.geometry import Boxes
from lookdown.imagery import Raster, open_raster
from lookdown.imagery.georeference import crs_name
from lookdown.model.file import Model
from lookdown.report.problems import class_problems, image_problems, shared_images

Facts = dict[str, Any]


def describe_dataset(splits: Mapping[str, Dataset]) -> Facts:
    """Totals, each split's details ("all" if there are no splits), notes, and problems. Splits share their classes."""
    details, counts, notes, problems = {}, {}, [], []
    for split, data in splits.items():
        facts, sizes = _describe_split(data)
        details[split or "all"] = facts
        counts[split] = {name: one["objects"] for name, one in facts["classes"].items()}
        prefix = f"{split}: " if split else ""
        notes += [prefix + note for note in data.notes]
        problems += [prefix + problem for problem in image_problems(data, sizes)]
    total: Counter[str] = Counter()
    for split_counts in counts.values():
        total.update(split_counts)
    return {
        "kind": "data set",
        "format": ", ".join(dict.fromkeys(data.format for data in splits.values())),
        "oriented": any(data.oriented for data in splits.values()),
        "images": sum(len(data.images) for data in splits.values()),
        "objects": total.total(),
        "classes": dict(total),
        "splits": details,
        "notes": notes,
        "problems": [*problems, *class_problems(counts), *shared_images(splits)],
    }


def _describe_split(data: Dataset) -> tuple[Facts, dict[str, tuple[int, int]]]:
    sizes, resolutions, kinds = {}, [], Counter[str]()
    for image in data.images:
        resolution = image.resolution
        try:
            if image.path:
                with open_raster(image.path) as raster:
                    sizes[image.name] = raster.width, raster.height
                    kinds[f"{'+'.join(raster.band_names)} {raster.dtype}"] += 1
                    resolution = resolution or raster.resolution
        except LookdownError:
            pass  # it has no size, and is named among the problems
        resolutions += [resolution] if resolution else []
    boxes = Boxes.concatenate(image.boxes for image in data.images)
    images_with = Counter(label for image in data.images for label in set(image.boxes.labels.tolist()))
    order = boxes.labels.argsort(kind="stable")
    classes = {}
    for label, rows in enumerate(np.split(order, boxes.labels[order].searchsorted(np.arange(1, len(data.classes))))):
        if len(rows):
            sides = boxes.xywha[rows, 2:4]
            classes[data.classes[label]] = {
                "objects": len(rows),
                "images": images_with[label],
                "difficult": int(boxes.difficult[rows].sum()),
                "length_px": _spread(sides.max(axis=1), 1),
                "width_px": _spread(sides.min(axis=1), 1),
            }
    facts = {
        "images": len(data.images),
        "background_images": sum(not len(image.boxes) for image in data.images),
        "objects": len(boxes),
        "most_objects_in_an_image": max((len(image.boxes) for image in data.images), default=0),
        "image_width_px": _spread([size[0] for size in sizes.values()], 0),
        "image_height_px": _spread([size[1] for size in sizes.values()], 0),
        "bands": dict(kinds),
        "resolution_m": _spread(resolutions, 4),
        "classes": classes,
    }
    return facts, sizes


def _spread(values: ArrayLike, decimals: int) -> dict[str, float] | None:
    if not np.size(values):
        return None
    return dict(
        zip(
            ("min", "median", "max"),
            np.percentile(np.asarray(values), (0, 50, 100)).round(decimals).tolist(),
            strict=True,
        )
    )


def describe_raster(raster: Raster) -> Facts:
    place, (width, height) = raster.georeference, (raster.width, raster.height)
    facts: Facts = {
        "kind": "raster",
        "width": width,
        "height": height,
        "bands": list(raster.band_names),
        "type": str(raster.dtype),
        "crs": crs_name(place.crs) if place and place.crs else None,
        "resolution_m": raster.resolution and round(raster.resolution, 4),
    }
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], float)
    if place:
        facts["bounds"] = _bounds(place.to_map(corners))
        if place.crs:
            facts["bounds_lon_lat"] = _bounds(place.to_lonlat(corners))
    return facts


def _bounds(points: ArrayLike) -> list[float] | None:
    bounds = np.concatenate([np.min(points, axis=0), np.max(points, axis=0)])
    return list(bounds.round(7).tolist()) if np.isfinite(bounds).all() else None


def describe_model(model: Model) -> Facts:
    spec = model.spec
    return {
        "kind": "model",
        "classes": list(spec.classes),
        "score_thresholds": dict(zip(spec.classes, spec.thresholds, strict=True)),
        "oriented": spec.oriented,
        "stored_values": sum(int(weight.size) for weight in model.weights.values()),
        "digest": model.digest,
        **_plain(asdict(spec)),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
