"""Puts the library's messages into the words of the command line."""

import re
from typing import Any

# The library's names that are not simply those of an option or a command.
RENAMED = {
    "microphones": "--microphone X,Y,Z",
    "positions": "--grid",
    "controls": "--set",
    "metrics": "--metric",
    "rig=template()": "--rig builtin",
    "parameter_table()": "`pinna rig`",
    "write_rig()": "`pinna rig -o ear.blend`",
    "write_views()": "`pinna render --images`",
    "describe()": "`pinna show`",
    "texture_table()": "`pinna texture`",
    "score()": "`pinna distance`",
    "measurements()": "`pinna measure`",
}
MARKED = re.compile(r"(?<!\S)`([^`]+)`(?![^\s,;.:)])")  # between backticks, as a word of its own


class Wording:
    """Knows the commands of a click group, and their options."""

    def __init__(self, group: Any) -> None:
        self._commands = set(group.commands)
        self._options = {flag for command in group.commands.values() for each in command.params for flag in each.opts}

    def term(self, marked: str) -> str | None:
        """`fit()` is a command, `ear_height` an option, and `units='m'` or `depth=False` one with its value."""
        if marked in RENAMED:
            return RENAMED[marked]
        name, _, value = marked.partition("=")
        name = name.replace("_", "-")
        if name.endswith("()"):
            return f"`pinna {name[:-2]}`" if name[:-2] in self._commands else None
        option = f"--no-{name}" if value == "False" else f"--{name}"
        if option not in self._options:
            return None
        return option if value in ("", "True", "False") else f"{option} " + value.strip("'")

    def __call__(self, message: str) -> str:
        return MARKED.sub(lambda found: self.term(found[1]) or found[0], message)
