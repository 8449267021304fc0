"""Compiles the exported graph for this processor, once, and runs it."""

from threading import Lock
from typing import Any

import numpy as np
import openvino
from numpy.typing import NDArray

from lookdown.geometry import Boxes
from lookdown.inference import cache
from lookdown.inference.runtime import count_threads
from lookdown.model.file import Model

MOST_STREAMS = 4
"""Windows in the network at once. Each holds its own feature maps, so further cores share these."""


class OpenVinoRuntime:
    """Many windows go through several streams side by side; a window that is alone gets all cores."""

    def __init__(self, model: Model) -> None:
        self.spec = model.spec
        self.name = "OpenVINO in float32"
        self._threads = count_threads()
        self._streams = min(self._threads, MOST_STREAMS)
        self.feeders = self._streams + 1
        self._core = openvino.Core()
        processor = (
            str(self._core.get_property("CPU", key)) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        )
        entry = cache.entry(model.digest, self.name, openvino.get_version(), *processor)
        self._blob = cache.load(entry)
        if self._blob is None:
            self._blob = self._compile(model)
            cache.store(entry, self._blob)
        self._loading = Lock()
        self._loaded: dict[int, Any] = {}
        self._idle: dict[int, list[Any]] = {1: [], self._streams: []}

    def predict(self, pixels: NDArray[np.uint8], threshold: float, alone: bool = False) -> Boxes:
        streams = 1 if alone else self._streams
        with self._loading:
            if streams not in self._loaded:
                self._loaded[streams] = self._core.import_model(self._blob, "CPU", self._settings(streams))
            idle = self._idle[streams]
            request = idle.pop() if idle else self._loaded[streams].create_infer_request()
        request.start_async([pixels[None], np.array(threshold, np.float32)], share_inputs=True)
        request.wait()
        boxes, labels, scores = (request.get_tensor(name).data.copy() for name in ("boxes", "labels", "scores"))
        idle.append(request)
        return Boxes(boxes, labels, scores)

    def _settings(self, streams: int) -> dict[str, str | int | bool]:
        # Left to itself, OpenVINO would round box coordinates to bfloat16 on recent x86, and to float16 on Arm.
        return {
            "INFERENCE_PRECISION_HINT": "f32",
            "NUM_STREAMS": str(streams),
            "INFERENCE_NUM_THREADS": self._threads,
            "ENABLE_CPU_PINNING": False,
        }

    def _compile(self, model: Model) -> bytes:
        from lookdown.model.export import to_onnx

        graph = self._core.read_model(to_onnx(model).SerializeToString())
        return bytes(self._core.compile_model(graph, "CPU", self._settings(1)).export_model().getvalue())
