"""Oriented object detection for aerial and satellite imagery that learns new classes without forgetting.

Every command is a function here. Names load on first use, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lookdown.errors import LookdownError

if TYPE_CHECKING:
    from lookdown import geometry
    from lookdown.commands.convert import convert
    from lookdown.commands.demo import demo
    from lookdown.commands.detect import detect
    from lookdown.commands.evaluate import evaluate
    from lookdown.commands.explain import explain
    from lookdown.commands.export import export
    from lookdown.commands.extend import extend
    from lookdown.commands.inspect import inspect
    from lookdown.commands.train import train
    from lookdown.model.file import Model, load_model

__all__ = [
    "LookdownError",
    "Model",
    "convert",
    "demo",
    "detect",
    "evaluate",
    "explain",
    "export",
    "extend",
    "geometry",
    "inspect",
    "load_model",
    "train",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'lookdown' has no attribute {name!r}")
    if name == "geometry":
        return import_module("lookdown.geometry")
    module = "lookdown.model.file" if name in ("Model", "load_model") else f"lookdown.commands.{name}"
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return __all__
