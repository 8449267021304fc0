"""Compiles the exported graph for this processor, once, and runs it."""

import platform
from collections.abc import Iterator, Sequence
from threading import Event, Lock
from typing import Any, NamedTuple

import msgspec
import numpy as np
import openvino
from numpy.typing import NDArray

from lookdown.geometry import Boxes
from lookdown.inference import cache
from lookdown.inference.openvino import CORE, PICKED
from lookdown.inference.runtime import count_threads
from lookdown.model.file import Model

MOST_STREAMS = 4
"""Windows in the network at once. Each holds its own feature maps, so further cores share these."""
CANDIDATES = 64
"""Refined at once. A graph for a fixed number runs faster, and in the same memory however many there are."""
FEW_KERNELS, MANY_KERNELS = 300, 3000
"""OpenVINO keeps some 70 kernels, 4 MB, for each size of window. Photos come in many sizes, which recur. Second looks
hardly do, and keeping their kernels would let memory grow with the scene."""
LARGEST_PHOTO = 1536**2

# OpenVINO's bindings set up tables at their first use, and deadlock if two threads do so at once: one holds a C++
# guard and waits for the GIL, the other the reverse. So one tiny window goes through alone, once in each process.
_warming, _warm = Lock(), Event()


class _Stage(NamedTuple):
    """A compiled part of the network."""

    precision: str
    blob: bytes


def _infer(request: Any, known: dict[str, Any]) -> dict[str, Any]:
    """A stage's outputs by name, which last until its next run."""
    request.start_async([known[port.any_name] for port in request.model_inputs], share_inputs=True)
    request.wait()
    return {name: request.get_tensor(port).data for port in request.model_outputs for name in port.names}


def _refine(request: Any, known: dict[str, Any], picked: str) -> Iterator[Boxes]:
    """A branch's detections, group by group."""
    count = known[picked].shape[1]
    for start in range(0, count, CANDIDATES):
        group = known[picked].take(range(start, start + CANDIDATES), axis=1, mode="clip")
        outputs = _infer(request, known | {picked: group})
        found = Boxes(*(outputs[name].copy() for name in ("boxes", "labels", "scores")))
        if start + CANDIDATES > count:  # the last group was filled up with copies of its last candidate
            rows = np.column_stack([found.xywha, found.labels])
            found = found[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
        yield found


def has_bf16(core: Any) -> bool:
    return bool(core.get_property("CPU", "INFERENCE_PRECISION_HINT") == openvino.Type.bf16)


class OpenVinoRuntime:
    """Many windows go through several streams side by side; a window that is alone gets all cores.

    Unless `exact`, convolutions run in int8 if the model has ranges, else in bfloat16 if the processor has it.
    All else is float32 everywhere.
    """

    def __init__(self, model: Model, exact: bool = False) -> None:
        self.spec = model.spec
        self._threads = count_threads()
        self._streams = min(self._threads, max(2, self._threads // 4), MOST_STREAMS)
        self.feeders = self._streams + 1
        # On Arm, OpenVINO's int8 kernels are not the ones that were measured.
        int8 = model.ranges and platform.machine().lower() in ("x86_64", "amd64")
        precision = "float32" if exact else "int8" if int8 else "bfloat16" if has_bf16(CORE) else "float32"
        self.name = f"OpenVINO in {precision}"
        processor = [str(CORE.get_property("CPU", key)) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
        entry = cache.entry(model.digest, precision, openvino.get_version(), *processor)
        stored = cache.load(entry)
        if stored is None:
            stored = msgspec.msgpack.encode(self._compile(model, precision))
            cache.store(entry, stored)
        self._stages = msgspec.msgpack.decode(stored, type=list[_Stage])
        self._loading = Lock()
        self._loaded: dict[int, list[Any]] = {}
        self._idle: dict[int, list[list[Any]]] = {1: [], self._streams: []}

    def predict(self, pixels: NDArray[np.uint8], thresholds: Sequence[float], alone: bool = False) -> Boxes:
        streams = 1 if alone else self._streams
        requests = self._borrow(streams, pixels.shape[0] * pixels.shape[1] <= LARGEST_PHOTO)
        with _warming:
            if not _warm.is_set():
                blank = np.zeros((self.spec.stride, self.spec.stride, self.spec.bands), np.uint8)
                self._run(requests, blank, [0] * len(thresholds))
                _warm.set()
        found = self._run(requests, pixels, thresholds)
        self._idle[streams].append(requests)
        return found

    @staticmethod
    def _run(requests: list[Any], pixels: NDArray[np.uint8], thresholds: Sequence[float]) -> Boxes:
        known: dict[str, Any] = {"pixels": pixels[None], "threshold": np.array(thresholds, np.float32)}
        parts: list[Boxes] = []
        for request in requests:
            if picked := [port.any_name for port in request.model_inputs if port.any_name.startswith(PICKED)]:
                parts += _refine(request, known, picked[0])
            else:
                known |= _infer(request, known)
        return Boxes.concatenate(parts)

    def _borrow(self, streams: int, photo: bool) -> list[Any]:
        """A request for each stage, which no other thread is using. The first window is taken to be typical."""
        with self._loading:
            if streams not in self._loaded:
                kept = {"CPU_RUNTIME_CACHE_CAPACITY": str(MANY_KERNELS if photo else FEW_KERNELS)}
                self._loaded[streams] = [
                    CORE.import_model(stage.blob, "CPU", self._settings(stage.precision, streams) | kept)
                    for stage in self._stages
                ]
            idle = self._idle[streams]
            return idle.pop() if idle else [stage.create_infer_request() for stage in self._loaded[streams]]

    def _settings(self, precision: str, streams: int) -> dict[str, str | int | bool]:
        # Left to itself, OpenVINO would round box coordinates to bfloat16 on recent x86, and to float16 on Arm.
        return {
            "INFERENCE_PRECISION_HINT": precision,
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_CPU_PINNING": False,
            "SNIPPETS_MODE": "DISABLE",  # these fused kernels save less than compiling them costs at every start
        }

    def _compile(self, model: Model, precision: str) -> list[_Stage]:
        from lookdown.inference.openvino.exporting import onnx_of
        from lookdown.inference.openvino.quantise import quantise
        from lookdown.inference.openvino.split import feature_convolutions, read_graph, split, split_at_candidates

        graph = read_graph(onnx_of(model))
        parts = [("f32", graph)]
        if precision == "int8":
            quantise(graph, model)
        if precision == "bfloat16" and feature_convolutions(graph):
            parts = list(zip(("bf16", "f32"), split(graph), strict=True))
        parts += [("f32", part) for part in split_at_candidates(parts.pop()[1], CANDIDATES)]
        return [
            _Stage(hint, CORE.compile_model(part, "CPU", self._settings(hint, 1)).export_model().getvalue())
            for hint, part in parts
        ]
