"""What keeps the library and the commands apart, and in step."""

import ast
import inspect
import re
from annotationlib import Format
from pathlib import Path

import pytest
import typer

import pinna
from pinna_cli.main import app
from pinna_cli.wording import MARKED, Wording

ROOT = Path(__file__).parents[2]
WORDING = Wording(typer.main.get_command(app))


def texts_in_code(path):
    """Its strings but the docstrings, with `x` for whatever is filled in."""
    tree = ast.parse(path.read_text())
    skipped = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            skipped |= set(map(id, node.values))
            yield "".join(part.value if isinstance(part, ast.Constant) else "x" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in skipped:
            yield node.value


@pytest.fixture(scope="module")
def messages():
    return [text for path in (ROOT / "core").rglob("*.py") for text in texts_in_code(path) if " " in text]


def test_the_library_names_no_flag_and_no_command(messages):
    assert [text for text in messages if re.search(r"(^|\s)--[a-z]|`pinna ", text)] == []


@pytest.mark.slow
def test_each_name_in_a_message_exists_in_the_library_and_on_the_command_line(messages):
    public = [getattr(pinna, name) for name in pinna.__all__]
    functions = [each for each in public if callable(each) and each not in (pinna.PinnaError, pinna.PinnaWarning)]
    arguments = {
        name
        for function in functions
        for name in inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    }
    for marked in {marked for text in messages for marked in MARKED.findall(text)} - {"x", "x()"}:
        name = re.match(r"\w+", marked)[0]
        assert name in (pinna.__all__ if marked == f"{name}()" else arguments), marked
        assert WORDING.term(marked), marked


def test_messages_are_reworded_for_the_command_line_but_users_text_is_not():
    message = "a`fit()`.ply and `b`: give `ear_height`, `units='m'` or `depth=False`, or use `hrtf_distance()`"
    reworded = "a`fit()`.ply and `b`: give --ear-height, --units m or --no-depth, or use `pinna hrtf-distance`"
    assert WORDING(message) == reworded


@pytest.mark.parametrize("path", sorted(ROOT.glob("tests/benchmarks/*.py")), ids=lambda path: path.name)
def test_benchmarks_use_public_names_alone(path):
    source = path.read_text()
    assert not re.search(r"^\s*(from|import) pinna[._]", source, re.MULTILINE)
    assert set(re.findall(r"\bpinna\.(\w+)", source)) <= set(pinna.__all__)


def test_only_the_free_modules_of_libigl_are_imported():
    """Its wheel also holds copyleft modules, and ones that may not be used commercially."""
    sources = "".join(path.read_text() for folder in ("core", "cmd") for path in (ROOT / folder).rglob("*.py"))
    assert set(re.findall(r"(?:from|import) igl\.(\w+)", sources)) == {"predicates"}
    assert not re.search(r"\bigl\.(copyleft|triangle|embree|spectra)\b|from igl import", sources)
