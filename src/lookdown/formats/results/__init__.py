"""Detected objects as files, one module a format."""

from lookdown.formats.results.scene import SceneResult
from lookdown.formats.results.write import MAP_FORMATS, RESULT_FORMATS, check_results_output, write_results

__all__ = ["MAP_FORMATS", "RESULT_FORMATS", "SceneResult", "check_results_output", "write_results"]
