"""The type of an argument that names a model."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from lookdown.model.file import Model

ModelArgument = Annotated[str | Path | Model, Parameter(accepts_keys=False, n_tokens=1)]
"""A model file, or in Python also a loaded model."""
