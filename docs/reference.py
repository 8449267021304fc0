"""Writes reference.md from the signatures and docstrings: python docs/reference.py"""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from pkgutil import resolve_name

import docstring_parser
from cyclopts import App, Argument, Parameter

import lookdown
from lookdown.cli import COMMANDS
from lookdown.commands.learning import LearningOptions

OBJECTS = """
    lookdown:load_model lookdown:Model lookdown.training.result:Trained
    lookdown.report.result:Result
    lookdown.inference.survey.detections:Detections lookdown.inference.survey.detections:Detection
    lookdown.evaluation:Scores lookdown.evaluation:ClassScore
    lookdown.geometry:Boxes lookdown.geometry:iou lookdown.geometry:nms lookdown:LookdownError
""".split()  # noqa: SIM905

INTRODUCTION = """\
<!-- Written by `python docs/reference.py`, from the code. -->
# Commands and API

Each command is the Python function of the same name in `lookdown`. An option such as `--class-column` is the keyword
`class_column`, and `--from` is `from_`. In Python, a model may also be a loaded one, and a,b may be a list.

Results go to standard output, and messages to standard error. A mistake in the input gives one message and exit
status 1, or in Python a `LookdownError`.
"""


def reference() -> str:
    lines = [INTRODUCTION]
    for name in COMMANDS:
        lines += command(name)
    shared = [argument for argument in arguments(lookdown.train) if is_shared(argument)]
    lines += ["## Data and budget options", "", "`train` and `extend` both take these.", "", *options(shared)]
    lines += ["## Python objects", ""]
    for name in OBJECTS:
        lines += python_object(name)
    return "\n".join(lines)


def arguments(function: Callable) -> list[Argument]:
    """As the command line has them."""
    app = App(default_command=function, default_parameter=Parameter(negative=()))
    return [argument for argument in app.assemble_argument_collection(parse_docstring=True) if argument.show]


def is_shared(argument: Argument) -> bool:
    return bool(argument.keys) and argument.keys[0] in LearningOptions.__annotations__


def command(name: str) -> Iterator[str]:
    function = getattr(lookdown, name)
    own = [argument for argument in arguments(function) if not is_shared(argument)]
    about, returned = (
        docstring_parser.parse(function.__doc__).description,
        inspect.signature(function).return_annotation,
    )
    yield from (f"## {name}", "", f"{flat(about)} In Python it returns `{plain(returned)}`.", "", *options(own))
    if len(own) < len(arguments(function)):
        yield from ("It also takes the [data and budget options](#data-and-budget-options).", "")


def options(listed: list[Argument]) -> Iterator[str]:
    yield from ("| Argument | Meaning |", "|---|---|")
    for argument in listed:
        field, notes = argument.field_info, [argument.parameter.help]
        positional = field.kind not in (field.KEYWORD_ONLY, field.VAR_KEYWORD) and field.name != "out"
        title = field.name.upper() + "..." * (field.kind == field.VAR_POSITIONAL) if positional else argument.name
        if choices := argument.get_choices():
            notes.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
        if argument.required and not positional:
            notes.append("Required.")
        elif field.default and field.default is not field.empty:
            notes.append(f"Default: `{field.default}`.")
        yield f"| `{title}` | {flat(' '.join(notes))} |"
    yield ""


def python_object(name: str) -> Iterator[str]:
    thing = resolve_name(name)
    yield from (f"### `{name.replace(':', '.')}{call(thing)}`", "", flat(inspect.getdoc(thing)), "")
    if not inspect.isclass(thing):
        return
    if dataclasses.is_dataclass(thing.__base__):
        yield from (f"It has all that a `{thing.__base__.__name__}` has, and:", "")
    notes = {field.arg_name: field.description for field in docstring_parser.parse_from_object(thing).params}
    members = {field: notes.get(field) for field in inspect.get_annotations(thing)}
    for field in sorted(vars(thing).keys() - members.keys(), key=list(vars(thing)).index):
        members[field + call(getattr(thing, field)) if field[0] != "_" else field] = getattr(thing, field).__doc__
    public = {field: note for field, note in members.items() if field[0] != "_"}
    if bare := [f"`{field}`" for field, note in public.items() if not note]:
        yield f"- {', '.join(bare)}"
    yield from (f"- `{field}`: {flat(note)}" for field, note in public.items() if note)
    yield from [""] * bool(public)


def call(thing: object) -> str:
    """A function's parameters, without their types; nothing for anything else."""
    if not (inspect.isfunction(thing) or inspect.ismethod(thing)):
        return ""
    given = inspect.signature(thing).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"]))


def plain(annotation: object) -> str:
    """A type, without its modules and its parameters."""
    return re.sub(r"[\w.]+\.|\[.*\]|'", "", inspect.formatannotation(annotation)).replace(" | ", "` or `")


def flat(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", r"\<")


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), "utf-8")
