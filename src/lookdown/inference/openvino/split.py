"""Parting a graph: convolutions from coordinates, which bear no low precision, and all sites from the candidates."""

from typing import Any

import openvino
from openvino import opset13 as ops
from openvino.passes import ConstantFolding, Manager

from lookdown.inference.openvino import CORE, PICKED

CONVOLUTIONS = {"Convolution", "GroupConvolution"}
_BETWEEN = {"Convert", "Transpose", "Subtract", "Multiply", "Add", "Relu", "Clamp", "Interpolate", "MaxPool"}
"""What may lie between the pixels and a convolution of the first part. None of it can look up a position."""


def read_graph(onnx: bytes) -> Any:
    """An ONNX file as a graph whose weights and biases are plain constants."""
    graph, passes = CORE.read_model(onnx), Manager()
    passes.register_pass(ConstantFolding())
    passes.run_passes(graph)
    return graph


def feature_convolutions(graph: Any) -> list[Any]:
    """The convolutions that only plain feature maps lead to, in the order in which they run."""
    plain, varying = {graph.input("pixels").node.name}, {node.name for node in graph.get_parameters()}
    found = []
    for node in graph.get_ordered_ops():
        sources = varying & {source.node.name for source in node.input_values()}
        if sources:
            varying.add(node.name)
            if sources <= plain and node.get_type_name() in CONVOLUTIONS | _BETWEEN:
                plain.add(node.name)
                found += [node] * (node.get_type_name() in CONVOLUTIONS)
    return found


def split(graph: Any) -> tuple[Any, Any]:
    """Two graphs that together do the work of one, which is used up. The second's inputs are the first's outputs."""
    copy = graph.clone()
    maps = {f"map{index}": _activated(node) for index, node in enumerate(feature_convolutions(copy))}
    for index, node in enumerate(feature_convolutions(graph)):
        output = _activated(node)
        stand_in = ops.parameter(output.get_partial_shape(), output.get_element_type(), name=f"map{index}")
        for user in output.get_target_inputs():
            user.replace_source_output(stand_in.output(0))
    rest = openvino.Model(graph.get_results(), _parameters(graph.get_results()))
    needed = [name for name in maps if any(name in port.names for port in rest.inputs)]
    for name in needed:
        maps[name].set_names({name})
    return openvino.Model([maps[name] for name in needed], [copy.input("pixels").node]), rest


def split_at_candidates(graph: Any, count: int) -> list[Any]:
    """As `split`, where candidates are picked: a graph for all sites, then one a branch for `count` of its candidates.

    No head compares candidates with each other, so they can go through in any groups.
    """
    dense, sparse, picks = set[str](), set[str](), set[str]()
    for node in graph.get_ordered_ops():
        sources, kind = {source.node.name for source in node.input_values()}, node.get_type_name()
        if sources & (sparse | picks):
            sparse.add(node.name)
        elif sources & dense or kind in CONVOLUTIONS or (kind == "Parameter" and node.friendly_name.startswith("map")):
            (picks if kind == "NonZero" else dense).add(node.name)
    passed: list[Any] = []
    for output in (out for node in graph.get_ordered_ops() if node.name in dense | picks for out in node.outputs()):
        users = [user for user in output.get_target_inputs() if user.get_node().name in sparse]
        if users and output.node.get_type_name() != "Parameter":
            shape, name = output.get_partial_shape(), f"dense{len(passed)}"
            if output.node.name in picks:
                shape, name = [shape[0].get_length(), count], f"{PICKED}{len(passed)}"
            stand_in = ops.parameter(shape, output.get_element_type(), name=name)
            for user in users:
                user.replace_source_output(stand_in.output(0))
            output.set_names({name})
            passed.append(ops.result(output))
    branches: list[list[Any]] = [[] for _ in picks]
    for name in "boxes", "labels", "scores":  # each is the branches' results, joined
        joined = graph.output(name).node.input_value(0)
        for results, own in zip(branches, joined.node.input_values() if len(picks) > 1 else [joined], strict=True):
            own.set_names({name})
            results.append(ops.result(own))
    return [openvino.Model(results, _parameters(results)) for results in (passed, *branches)]


def _activated(convolution: Any) -> Any:
    """A convolution's output after its bias and ReLU, which run as one operation with it."""
    output = convolution.output(0)
    for kind in "Add", "Relu":
        users = [user.get_node() for user in output.get_target_inputs()]
        only = users[0] if len(users) == 1 and users[0].get_type_name() == kind else None
        if only and sum(source.get_partial_shape().is_dynamic for source in only.input_values()) == 1:
            output = only.output(0)
    return output


def _parameters(results: list[Any]) -> list[Any]:
    seen, waiting = {}, list(results)
    while waiting:
        if (node := waiting.pop()).name not in seen:
            seen[node.name] = node
            waiting += [source.node for source in node.input_values()]
    return [node for node in seen.values() if node.get_type_name() == "Parameter"]
