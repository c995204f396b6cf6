"""Prints docs/library.md from the library's own signatures and docstrings: `make reference`."""

import dataclasses
import inspect
import re
from annotationlib import Format
from collections.abc import Callable, Iterator
from pathlib import Path
from types import NoneType
from typing import Any, ForwardRef, Union, get_args, get_origin

import pinna
from pinna.aliases import Note, Row
from pinna.data.fields import GROUP, Fields
from pinna.data.record import Records

# The page's sections, and the packages or modules whose public names each holds. The longest match counts.
SECTIONS = {
    "Records": ("data", "files.batch"),
    "Files": ("files", "exchange"),
    "Ears and rigs": ("rig", "blender", "data.parameters"),
    "Shapes and statistics": ("geometry", "metrics", "report.score_table"),
    "Views": ("views", "data.cameras"),
    "Networks": ("learning",),
    "Scans": ("fitting", "restoration"),
    "Heads and HRTFs": ("heads", "solver", "judging", "data.hrtf", "data.head", "data.directions"),
    "Sound": ("sound", "data.sound"),
    "Descriptions and pictures": ("report",),
    "Errors and the version": ("errors", "version"),
}
CONSTANTS = {
    "NAMES": "The names of the 144 parameters, in the order of a row.",
    "DEFAULT": "The parameters (144,) of the undeformed ear. Change a copy.",
    "__version__": "The release, as text.",
}
ALIASES = {"Note": Note, "Records": Records, "Row": Row}
LINE_LENGTH = 116


def _homes() -> dict[str, str]:
    """The module under `pinna` that each public name comes from."""
    stub = Path(pinna.__file__).with_suffix(".pyi").read_text("utf-8")
    return {name: module for module, name in re.findall(r"^from \.(\S+) import (\w+)", stub, re.MULTILINE)}


def _section(module: str) -> str:
    matches = {
        home: title for title, homes in SECTIONS.items() for home in homes if f"{module}.".startswith(f"{home}.")
    }
    return matches[max(matches, key=len)]


def _type(annotation: Any) -> str:
    """As it would be written in the source."""
    for name, alias in ALIASES.items():
        if annotation == alias:
            return name
    arguments = get_args(annotation)
    if get_origin(annotation) is Union:
        return " | ".join(map(_type, arguments))
    if isinstance(annotation, list):
        return f"[{', '.join(map(_type, annotation))}]"
    if arguments:
        return f"{_type(get_origin(annotation))}[{', '.join(map(_type, arguments))}]"
    if isinstance(annotation, ForwardRef):
        return annotation.__forward_arg__
    special = {None: "None", NoneType: "None", ...: "..."}
    return special.get(annotation) or getattr(annotation, "__name__", str(annotation))


def _argument(parameter: inspect.Parameter) -> str:
    text = f"*{parameter.name}" if parameter.kind == parameter.VAR_POSITIONAL else parameter.name
    text = f"**{text}" if parameter.kind == parameter.VAR_KEYWORD else text
    if parameter.annotation is not parameter.empty:
        text += f": {_type(parameter.annotation)}"
    if parameter.default is parameter.empty:
        return text
    return (
        f"{text} = {parameter.default.__name__ if inspect.isfunction(parameter.default) else repr(parameter.default)}"
    )


def _declared(function: Callable[..., Any]) -> inspect.Signature:
    """A type that its module imports only for checking stays a name."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _signature(name: str, function: Callable[..., Any]) -> str:
    signature = _declared(function)
    arguments = []
    may_be_positional = True
    for parameter in signature.parameters.values():
        if parameter.kind == parameter.KEYWORD_ONLY and may_be_positional:
            arguments.append("*")
        may_be_positional = parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_POSITIONAL)
        arguments.append(_argument(parameter))
    result = "" if inspect.isclass(function) else f" -> {_type(signature.return_annotation)}"
    line = f"{name}({', '.join(arguments)}){result}"
    if len(line) > LINE_LENGTH:
        line = f"{name}(\n" + "".join(f"    {argument},\n" for argument in arguments) + f"){result}"
    return f"```text\n{line}\n```"


def _own_docstring(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")


def _fields(record_type: type[Fields]) -> str:
    """Those that it adds to its base class, or changes."""
    optional = {field.name for field in dataclasses.fields(record_type) if field.default is None}
    lines = ["| Field | Shape | Unit | May be None |", "|---|---|---|---|"]
    for name, layout in record_type.layouts().items():
        if name in inspect.get_annotations(record_type):
            shape = "arrays by name" if layout.shape == GROUP else layout.shape
            lines.append(f"| `{name}` | {shape} | {layout.unit} | {'yes' if name in optional else ''} |")
    return "\n".join(lines) if len(lines) > 2 else ""


def _members(public_class: type) -> Iterator[str]:
    """Its own methods and properties that have a docstring, with their first paragraphs."""
    for name, member in vars(public_class).items():
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        if name.startswith("_") or not inspect.isfunction(function) or not function.__doc__:
            continue
        arguments = [argument for argument in _declared(function).parameters if argument not in ("self", "cls")]
        is_method = inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)
        call = f"{name}({', '.join(arguments)})" if is_method else name
        summary = _own_docstring(function).split("\n\n")[0].replace("\n", " ")
        yield f"- `{call}`: {summary}"


def _entry(name: str) -> Iterator[str]:
    thing = getattr(pinna, name)
    yield f"### `{name}`"
    if name in CONSTANTS:
        yield CONSTANTS[name]
        return
    is_record = inspect.isclass(thing) and issubclass(thing, Fields)
    if not is_record and not (inspect.isclass(thing) and issubclass(thing, Exception)):
        yield _signature(name, thing)
    yield _own_docstring(thing)
    if is_record:
        base = thing.__base__.__name__
        yield f"It has all that `{base}` has." if base in dir(pinna) else ""
        yield _fields(thing)
    if inspect.isclass(thing):
        yield "\n".join(_members(thing))


def library_page() -> str:
    paragraphs = ["# The library", "Generated from the docstrings by `make reference`.", _own_docstring(pinna)]
    names: dict[str, list[str]] = {title: [] for title in SECTIONS}
    for name, module in _homes().items():
        names[_section(module)].append(name)
    paragraphs += ["## All names", "| Topic | Names |\n|---|---|"]
    for title in SECTIONS:
        names[title].sort(key=lambda name: (not name[0].islower(), name))
        links = ", ".join(f"`{name}`" for name in names[title])
        paragraphs[-1] += f"\n| [{title}](#{title.lower().replace(' ', '-')}) | {links} |"
    for title in SECTIONS:
        paragraphs.append(f"## {title}")
        paragraphs += (paragraph for name in names[title] for paragraph in _entry(name))
    return "\n\n".join(filter(None, paragraphs)) + "\n"


if __name__ == "__main__":
    print(library_page(), end="")
