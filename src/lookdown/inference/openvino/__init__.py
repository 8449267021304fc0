"""The network on OpenVINO, the default on a CPU. Importing this package imports OpenVINO without its telemetry."""

import sys
from importlib import import_module

# OpenVINO's model converter reports each import to a server and leaves an id in the home folder. It is optional to
# the package, which imports without it, and nothing here needs it.
_CONVERTER = "openvino.tools.ovc"
if "openvino" not in sys.modules:
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]

PICKED = "picked"
"""Starts the names of the (axes, N) indices of a branch's candidates, as they pass from one graph to the next."""

CORE = import_module("openvino").Core()
"""The process's only one. Each core's CPU plugin swaps the signal stack and swaps it back when it dies, so cores that
die out of order leave a freed stack behind, and the next Ctrl-C is a crash."""
