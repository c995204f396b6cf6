"""Prints docs/commands.md from the commands' own help: `make reference`."""

import io
from contextlib import redirect_stdout

from pinna_cli.main import COMMANDS, app


def reference() -> str:
    page = "# Commands\n\nGenerated from `pinna COMMAND --help` by `make reference`.\n"
    for name in COMMANDS:
        with redirect_stdout(io.StringIO()) as text:
            app([name, "--help"], prog_name="pinna", standalone_mode=False, terminal_width=110)
        page += f"\n## {name}\n\n```text\n{text.getvalue()}```\n"
    return page


if __name__ == "__main__":
    print(reference(), end="")
