"""The command line: each command is the function of that name, with its signature as the options."""

import atexit
import gc
import json
import os
import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from lookdown.errors import LookdownError
from lookdown.messages import say

COMMANDS = {
    "demo": "Train, extend and detect on a synthetic scene.",
    "inspect": "Describe a data set, a raster or a model.",
    "convert": "Write a data set's labels in another format.",
    "train": "Train a detector on labelled images.",
    "extend": "Add classes to a model, without its old data.",
    "detect": "Find objects in images or rasters of any size.",
    "evaluate": "Score a model, or a folder of results, against labels.",
    "explain": "Draw why a model finds an object.",
    "export": "Write a model as one ONNX file.",
}


def show(result: object) -> None:
    """Print a command's result. Scenes that failed while the others went on make the exit status 1."""
    if "TORCHELASTIC_RUN_ID" in os.environ and os.environ["RANK"] != "0":
        return
    print(json.dumps(result, indent=2) if isinstance(result, dict) else result, flush=True)
    if getattr(result, "failures", None):
        sys.exit(1)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command. A user's mistake ends in one message and exit status 1."""
    atexit.register(gc.freeze)  # else Python ends by walking every object of numba and PyTorch
    app = App(
        name="lookdown",
        help="Find objects in aerial and satellite imagery as oriented boxes on the map.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action=lambda result: None if result is None else show(result),
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"lookdown.commands.{name}:{name}", name=name, help=summary, sort_key=order)
    try:
        app(arguments)
    except LookdownError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
