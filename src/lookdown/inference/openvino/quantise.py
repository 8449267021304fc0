"""Convolutions in 8-bit integers, from the input ranges that training stored in the model."""

from typing import Any

import cv2
import numpy as np
import openvino
from numpy.typing import NDArray
from openvino import opset13 as ops

from lookdown.inference.openvino import CORE
from lookdown.inference.openvino.split import feature_convolutions
from lookdown.model.file import Model
from lookdown.model.spec import BackboneSpec

Array = NDArray[Any]
HEADROOM = 1.2
"""For values beyond any in the few crops that the ranges were taken on."""
CAREFUL = 320
"""Filters of up to this many weights are rounded with care. Those are the early ones, where errors matter most."""


def quantise(graph: Any, model: Model) -> None:
    """Rewrite the model's graph, whose convolutions bear their modules' names."""
    ranges, convolutions = model.ranges, feature_convolutions(graph)
    named = {node.friendly_name.split("/")[0]: node for node in convolutions if _weights(node).size}
    # A map's first reader sets its steps. That must be of the first branch, whose results would otherwise change.
    order = sorted(named, key=lambda name: (name.startswith("likenesses"), name))
    layers = [(named[name], ranges[name]) for name in order if name in ranges]
    if not layers:
        return
    careful = [node for node, _ in layers if _weights(node)[0].size <= CAREFUL]
    samples = dict(zip((node.name for node in careful), _sample_inputs(graph, careful), strict=True))
    pixels, mean = convolutions[0].input_value(0).node.name, model.spec.backbone.mean
    quantised = {pixels: _pixels(graph, model.spec.backbone)}
    for node, largest in layers:
        source, weights = node.input_value(0), _weights(node)
        depthwise, signed = node.get_type_name() == "GroupConvolution", source.node.get_type_name() != "Relu"
        if depthwise and weights.shape[:2] != (len(largest), 1):
            continue
        if source.node.name not in quantised:
            quantised[source.node.name] = _quantise_map(source, largest, signed, depthwise)
        integers, steps = quantised[source.node.name]
        weights = weights * (steps[:, None, None, None] if depthwise else steps[:, None, None])
        # Without VNNI, x86 adds pairs of products in 16 bits, and signed inputs are first raised by 128.
        most = 63 if signed and not depthwise else 127
        scales = np.abs(weights).max(axis=(1, 2, 3), keepdims=True).clip(1e-20) / most
        sample = samples[node.name] / steps[:, None, None] if node.name in samples else None
        rounded = ops.convert(ops.constant(_round(weights / scales, most, sample)), "f32")
        filters = ops.multiply(rounded, scales.astype(np.float32))
        if depthwise:
            filters = ops.reshape(filters, np.array(weights[:, None].shape), False)
        node.input(0).replace_source_output(integers.output(0))
        node.input(1).replace_source_output(filters.output(0))
        if source.node.name == pixels:  # even a third of a grey level moves scores on dark ground
            _add_bias(node, weights.sum(axis=(2, 3)) @ (np.round(mean) - mean))
    _copy_rows(graph)
    graph.validate_nodes_and_infer_types()


def _add_bias(convolution: Any, bias: Array) -> None:
    users = convolution.output(0).get_target_inputs()
    shifted = ops.add(convolution, bias.astype(np.float32)[None, :, None, None])
    for user in users:
        user.replace_source_output(shifted.output(0))


def _copy_rows(graph: Any) -> None:
    """Make the graph take one image, for which moving a map's channels last is a plain copy.

    Integer convolutions store channels last already, but OpenVINO shuffles them there and back, unless the axis that
    becomes second has length 1.
    """
    graph.reshape({"pixels": [1, -1, -1, graph.input("pixels").partial_shape[3].get_length()]})
    for node in graph.get_ops():
        if node.get_type_name() == "Transpose" and np.array_equal(node.input_value(1).node.data, [0, 2, 3, 1]):
            rows = ops.transpose(node.input_value(0), np.array([2, 0, 3, 1]))
            node.output(0).replace(ops.reshape(rows, np.array([1, -1, 0, 0]), True).output(0))


def _weights(convolution: Any) -> Array:
    """(outputs, inputs, height, width); empty if they are computed."""
    source = convolution.input_value(1).node
    weights = np.asarray(source.data) if source.get_type_name() == "Constant" else np.empty((0, 1, 1, 1))
    return weights.reshape(-1, *weights.shape[-3:])


def _pixels(graph: Any, backbone: BackboneSpec) -> tuple[Any, Array]:
    """The first convolution's input as `_quantise_map` gives it. It is exact, but for the rounded mean."""
    planes = ops.convert(ops.transpose(graph.input("pixels"), np.array([0, 3, 1, 2])), "f32")
    mean = np.round(backbone.mean).astype(np.float32)[None, :, None, None]
    return ops.fake_quantize(planes, np.float32(0), np.float32(255), -mean, 255 - mean, 256), 1 / np.array(backbone.std)


def _quantise_map(source: Any, largest: Array, signed: bool, depthwise: bool) -> tuple[Any, Array]:
    """The map as integers, and what one step of each channel is worth."""
    largest = np.maximum(largest, largest.max() / 50 + 1e-6)
    # A step of its own for each channel makes the filters' weights uneven; half-way is the least error in all.
    top = HEADROOM * (largest if depthwise else np.sqrt(largest * largest.max()))
    low, high = (-128, 127) if signed else (0, 255)
    steps = (top / high).astype(np.float32)
    limits = (steps[None, :, None, None] * np.float32(limit) for limit in (low, high))
    return ops.fake_quantize(source, *limits, np.float32(low), np.float32(high), 256), steps


def _round(weights: Array, most: int, sample: Array | None) -> Array:
    """Given sample inputs, the weights after each one make up for its rounding error, as in GPTQ."""
    rows = weights.reshape(len(weights), -1).astype(float)
    if sample is not None:
        # Each channel is a sample of its own for a depthwise filter, so far fewer places will do.
        gap = max(1, sample.shape[2] // (24 if weights.shape[1] == sample.shape[1] else 6))
        patches = np.lib.stride_tricks.sliding_window_view(sample, weights.shape[2:], (2, 3))[:, :, ::gap, ::gap]
        inputs = patches.transpose(0, 2, 3, 1, 4, 5).reshape(-1, rows.shape[1]).astype(float)
        moments = inputs.T @ inputs
        moments += np.eye(len(moments)) * (moments.diagonal().mean() / 1000 + 1e-9)
        for index, spread in enumerate(np.linalg.cholesky(np.linalg.inv(moments)).T):
            error = rows[:, index] - rows[:, index].round().clip(-most, most)
            rows[:, index:] -= np.outer(error / spread[index], spread[index:])
    return rows.round().clip(-most, most).astype(np.int8).reshape(weights.shape)


def _sample_inputs(graph: Any, convolutions: list[Any]) -> list[Array]:
    """What the convolutions see of some overlapping rectangles, whose statistics are near those of real images."""
    pixels = graph.input("pixels")
    bands, rng = pixels.partial_shape[3].get_length(), np.random.default_rng(0)
    images = np.full((6, bands, 256, 256), 128, np.uint8)
    for image, count in zip(images, (2000, 300, 40) * 2, strict=True):
        for size in np.sort(3 / rng.uniform(0.0003, 1, count) ** 0.6)[::-1]:
            box = rng.uniform(0, 256, 2).tolist(), (2 * size, size * rng.uniform(0.3, 2)), rng.uniform(0, 180)
            for band, value in zip(image, rng.normal(rng.uniform(0, 255), 40, bands), strict=True):
                cv2.fillConvexPoly(band, cv2.boxPoints(box).astype(np.int32), (value,), cv2.LINE_AA)
    inputs = openvino.Model([ops.add(node.input_value(0), np.float32(0)) for node in convolutions], [pixels.node])
    # On one thread, so that every node of a cluster rounds alike.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = CORE.compile_model(inputs, "CPU", settings)
    return list(compiled(images.transpose(0, 2, 3, 1)).values())
