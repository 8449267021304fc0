"""Label files as text, JSON, XML or YAML: within the limits, with nothing in them run, expanded or fetched."""

import json
import os
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from types import TracebackType
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser

from lookdown.errors import LookdownError
from lookdown.formats import limits

XML_CHUNK = 2**16


class Place:
    """A context that turns a wrong or missing value into an error that names the file and `at`, the place in it."""

    def __init__(self, path: Path, expected: str) -> None:
        self.path, self.expected, self.at = path, expected, ""

    def __enter__(self) -> "Place":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, ValueError | TypeError | LookupError | AttributeError | ArithmeticError):
            cause = str(error)[:200].replace("could not convert string to float:", "a number is expected in place of")
            if isinstance(error, KeyError):
                cause = f"{cause} is missing"
            elif not isinstance(error, ValueError):
                cause = f"a value is of the wrong kind ({cause})"
            where = f"{self.path}, {self.at}" if self.at else self.path
            raise LookdownError(f"{where}: {cause}. Correct it: {self.expected}.") from error

    def lines(self, limit: int = limits.IMAGE_LABEL_BYTES) -> Iterator[str]:
        """The file's lines that are not blank, stripped."""
        for number, line in enumerate(load_text(self.path, limit).splitlines(), 1):
            if line := line.strip():
                self.at = f"line {number}"
                yield line


def load_bytes(path: Path, limit: int) -> bytes:
    try:
        with FileIO(path) as file:
            if os.fstat(file.fileno()).st_size > limit:
                megabytes = limit // limits.MEGABYTE
                raise LookdownError(f"{path} is larger than {megabytes} MB, the limit for such a file. Divide it.")
            return file.readall()
    except OSError as error:
        raise LookdownError(f"Cannot read {path}: {error.strerror}.") from error


def load_head(path: Path, count: int) -> bytes:
    try:
        with FileIO(path) as file:
            return file.read(count)
    except OSError as error:
        raise LookdownError(f"Cannot read {path}: {error.strerror}.") from error


def load_text(path: Path, limit: int) -> str:
    try:
        return load_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LookdownError(f"{path} is not UTF-8 text (byte {error.start}). Save it with that encoding.") from error


def load_json(path: Path, limit: int) -> Any:
    try:
        return json.loads(load_text(path, limit))
    except RecursionError as error:
        raise limits.too_deep(path) from error
    except ValueError as error:
        raise LookdownError(f"{path} is not valid JSON: {error}. Correct it, or export it again.") from error


def load_yaml(path: Path) -> Any:
    """Every value stays a string, so a class may be called "no"; tags are ignored and aliases are not copied."""
    import yaml

    text, depth = load_text(path, limits.SETTINGS_BYTES), 0
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > limits.NESTING:
                raise limits.too_deep(path)
        return yaml.load(text, yaml.CBaseLoader)
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise LookdownError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct it.") from error


def load_xml(path: Path, limit: int) -> Element:
    data = load_bytes(path, limit).lstrip()
    if b"!" in data and b"<!ENTITY" in data.replace(b"\0", b""):
        raise LookdownError(f"{path} declares XML entities, which no labelling tool does. Remove its DOCTYPE.")
    builder = TreeBuilder()
    holder = builder.start("holder", {})  # lets the depth be seen while the tree is still growing
    parser = XMLParser(target=builder)
    try:
        for start in range(0, len(data), XML_CHUNK):
            parser.feed(data[start : start + XML_CHUNK])
            last, depth = holder, 0
            while len(last):
                last, depth = last[-1], depth + 1
            if depth > limits.NESTING:
                raise limits.too_deep(path)
        parser.close()
    except (ParseError, ValueError, LookupError) as error:
        raise LookdownError(f"{path} is not valid XML: {error}. Correct it, and save it as UTF-8.") from error
    return holder[0]
