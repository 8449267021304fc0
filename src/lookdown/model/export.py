"""The network as an ONNX graph of standard operators."""

import io
import warnings

import msgspec
import onnx
import torch

from lookdown.model.file import Model
from lookdown.model.network import Network
from lookdown.model.ranges import watching

OPSET = 17
OUTPUTS = ["image", "boxes", "scores", "labels"]


def to_onnx(model: Model, by_branch: bool = False) -> onnx.ModelProto:
    """All branches in one graph, for any batch and any sides that are multiples of the stride.

    Its inputs and outputs are those of `Network.forward`; its metadata says how to prepare and read them.
    `by_branch` gives each branch a threshold of its own.
    """
    spec = model.spec
    # At threshold 0 every site is a candidate, so the trace passes through every operation.
    threshold = torch.zeros(len(spec.branches) if by_branch else ())
    example = torch.zeros(2, 2 * spec.stride, 3 * spec.stride, spec.bands, dtype=torch.uint8), threshold
    axes = {"pixels": {0: "batch", 1: "height", 2: "width"}} | {name: {0: "candidates"} for name in OUTPUTS}
    network, buffer, names = Network.from_model(model), io.BytesIO(), list[str]()
    with (
        warnings.catch_warnings(action="ignore"),
        torch.no_grad(),
        watching(network, lambda name, _: names.append(name)),
    ):
        # Tracing takes a fraction of the time of torch.export, and the first detection waits for it.
        torch.onnx.export(
            network,
            example,
            buffer,  # type: ignore[arg-type]
            input_names=["pixels", "threshold"],
            output_names=OUTPUTS,
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(buffer.getvalue())
    convolutions = [node for node in graph.graph.node if node.op_type == "Conv"]
    if (
        len(convolutions) == len(set(names)) == len(names)
    ):  # then they are in one order, and can be named as in the file
        for node, name in zip(convolutions, names, strict=True):
            node.name = name
    facts = {name: getattr(spec, name) for name in ("classes", "thresholds", "band_names", "stride", "scale")}
    facts |= {"resolution": spec.resolution, "lookdown": spec}
    onnx.helper.set_model_props(graph, {name: msgspec.json.encode(value).decode() for name, value in facts.items()})
    return graph
