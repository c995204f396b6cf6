"""The manual's commands work. Blocks marked `sh` and `python` run; those marked `bash` need more than a test has."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import pinna
from pinna_cli.library_page import library_page
from pinna_cli.main import COMMANDS, app
from pinna_cli.reference import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Later options win, so this runs each documented line in small.
SMALL = """
pinna() {
    case "$*" in
        hrtf\\ *.surface.h5*) command pinna "$@" ;;
        hrtf\\ *) command pinna "$@" --highest 1600 --taps 128 --fineness 0.6 ;;
        sample\\ -n\\ [0-9][0-9]*) command pinna "$@" -n 12 ;;
        train\\ *.h5\\ --*) command pinna "$@" --epochs 1 ;;
        train\\ *) command pinna "$@" --epochs 1 --ears 4 ;;
        sensitivity*--band*) command pinna "$@" --band 1000,1100 ;;
        sensitivity*) command pinna "$@" --settings 4 --instances 1 ;;
        *) command pinna "$@" ;;
    esac
}
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_a_pages_commands_run(shell, page, request):
    script = "".join(blocks(page, "sh"))
    if "cycles" in script:
        request.getfixturevalue("blend")
    if "scan.ply" in script:
        shell("pinna sample -n 1 | pinna mesh -o scan.ply")
    if "head.h5" in script:
        shell(f"cp {request.getfixturevalue('solved')}/head.h5 .")
    if "me.sofa" in script and "-o me.sofa" not in script:
        shell(f"cp {request.getfixturevalue('solved')}/me.sofa .")
    shell(f"set -e; {SMALL}{script}")
    assert any(shell.folder.iterdir())
    if example := "".join(blocks(page, "python")):
        (shell.folder / "example.py").write_text(example)
        shell("python example.py")


def test_the_librarys_examples_run(shell):
    (shell.folder / "example.py").write_text("".join(blocks(ROOT / "docs/library.md", "python")))
    moved, predicted, level, distance = map(float, shell("python example.py").split())
    assert 1 < moved < 2.5 and predicted < 0.01 and level > 3 and distance > 0
    assert "template,hausdorff" in (shell.folder / "summary.csv").read_text()


def test_every_documented_command_line_parses():
    group, count = typer.main.get_command(app), 0
    for page in PAGES:
        text = re.sub(
            r"\\\n|(?<=\|)\n", "", "".join(blocks(page, "(?:ba)?sh") + re.findall(r"Example: (.*\n)", page.read_text()))
        )
        for name, rest in re.findall(r"\bpinna ([a-z][\w-]*)([^|;&#<>\n]*)", text):
            if name in COMMANDS:
                group.commands[name].make_context(name, shlex.split(rest))
                count += 1
    assert count > 60


def test_the_reference_is_current_and_has_every_example():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make reference`"
    assert all("Example: pinna " in command.help for command in typer.main.get_command(app).commands.values())


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / (target or page.name)
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE) if anchor else [""]
            assert path.exists() and anchor in [
                re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
            ], (page, target)


def test_the_librarys_page_is_current_and_explains_every_name():
    page = library_page()
    assert (ROOT / "docs/library.md").read_text() == page, "run `make reference`"
    assert sorted(re.findall(r"^### `(\w+)`", page, re.MULTILINE)) == sorted(pinna.__all__)
    public = [getattr(pinna, name) for name in pinna.__all__]
    assert [
        each for each in public if callable(each) and (each.__doc__ or "(").startswith(("(", f"{each.__name__}("))
    ] == []


def test_version_and_completion(shell):
    assert shell("pinna --version") == f"pinna {pinna.__version__}\n"
    assert shell("COMP_WORDS='pinna hr' COMP_CWORD=1 _PINNA_COMPLETE=complete_bash pinna").split() == [
        "hrtf",
        "hrtf-distance",
    ]
