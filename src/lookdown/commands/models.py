"""The type of an argument that names a model: a file, or in Python also a loaded model."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lookdown.model.file import Model

    ModelArgument = str | Path | Model
else:
    ModelArgument = str | Path  # the command line is made from the annotations, and can give no Model
