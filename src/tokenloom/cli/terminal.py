"""Results go to standard output and all else to standard error. Users' text never controls a terminal."""

import json
import os
import re
import sys

import msgspec

from tokenloom.errors import TokenloomError, TokenloomWarning

# Control characters other than tab and newline, and the marks that reorder the text around them.
_CONTROL_CHARACTERS = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"

# A hint's option, as Python spells it, and its flag. The first that the command has is taken.
_FLAGS = (
    ("strict=True", "--strict"),
    ("add_special_tokens=False", "--no-special-tokens"),
    ("skip_invalid=True", "--skip-invalid"),
    ("overwrite=True", "--force"),
    ("allow_differences=True", "--allow-differences"),
    ("move_ids", "--move-ids"),
    ("skip_bad=True", "--skip-bad"),
    ("chat=True", "--chat"),
    ("add_special_tokens=True", "--add-special-tokens"),
    ("`separator`", "--separator"),
    ("`config`", "--config"),
    ("`subfolder`", "--subfolder"),
    ("`columns`", "--column"),
    ("`too_long`", "--too-long"),
    ("`field`", "--field"),
    ('input_format="csv-unquoted"', "--input-format csv-unquoted"),
    ('input_format="csv-unquoted"', "--format csv-unquoted"),
)

command_flags: frozenset[str] = frozenset()
"""Those of the running command. A message names no other."""


def message_of(problem: Exception | str) -> str:
    """The text of an error or a warning, with a flag in place of its hint's option."""
    if isinstance(problem, TokenloomError | TokenloomWarning):
        return problem.spelled(_flag_for)
    return str(problem)


def _flag_for(option: str) -> str | None:
    return next((flag for name, flag in _FLAGS if name == option and flag.split()[0] in command_flags), None)


def escaped(text: str) -> str:
    """With control characters as backslash escapes."""
    return re.sub(_CONTROL_CHARACTERS, lambda found: found[0].encode("unicode_escape").decode(), text)


def quoted(token: str) -> str:
    """A token as a JSON string in which every character can be seen."""
    literal = json.dumps(token, ensure_ascii=False)
    if literal.isprintable():
        return literal
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1] for char in literal)


def valid(name: str) -> str:
    """A file's name need not be UTF-8, but JSON must be."""
    return name.encode(errors="backslashreplace").decode()


def wants_color() -> bool:
    """By the conventions of no-color.org and force-color.org."""
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def print_text(text: str, *, end: str = "\n") -> None:
    """Exactly the text, unless a terminal shows it."""
    sys.stdout.write((escaped(text) if sys.stdout.isatty() else text) + end)


def print_json(value: object) -> None:
    """One line of JSON, from anything that msgspec encodes."""
    line = msgspec.json.encode(value).decode()
    if sys.stdout.isatty():
        line = re.sub(_CONTROL_CHARACTERS, lambda found: json.dumps(found[0])[1:-1], line)
    sys.stdout.write(line + "\n")


def note(message: str) -> None:
    """Prints a line on standard error."""
    print(escaped(message), file=sys.stderr)


def warn(problem: Exception | str) -> None:
    """Prints a warning on standard error."""
    note(f"warning: {message_of(problem)}")
