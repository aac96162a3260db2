"""What tokenloom raises and warns with. A message names the cause and the way on, each also a field."""

import copy
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Self


class Location(NamedTuple):
    """Where bad input is, as far as that is known."""

    file: str | None = None
    line: int | None = None
    """Counts from 1."""
    json_path: str | None = None
    """Such as `$.model.merges[3]`. The cause names it too."""
    row: int | None = None
    """The index in a batch."""


class Hint(NamedTuple):
    """The way on. Where that is an option, `text` has `{option}` in its place.

    >>> str(Hint("Correct the text, or pass {option}.", "replace_invalid=True", "Correct the text."))
    'Correct the text, or pass replace_invalid=True.'
    """

    text: str
    option: str | None = None
    """As a call in Python spells it."""
    otherwise: str = ""
    """The way on for a caller who has no such option."""

    def __str__(self) -> str:
        return self.spelled(str)

    def spelled(self, spell: Callable[[str], str | None]) -> str:
        """The text with the option as `spell` names it. That gives None for an option which it lacks."""
        if self.option is None:
            return self.text
        name = spell(self.option)
        return self.otherwise if name is None else self.text.replace("{option}", name, 1)


class Mention(NamedTuple):
    """A cause that names an input in mid-sentence, such as `texts[3]`, which a caller may rename."""

    before: str
    name: str
    after: str


class _Message(Exception):
    # Defaults of the class, since the first release's pickles hold only the text.
    code: str | None = None
    """A fixed word for the kind of error, such as `invalid-text`, for programs to tell it by."""
    location = Location()
    """The file, line, JSON path or row, as far as they are known."""
    hint: Hint | None = None
    """The way on, or None."""
    _mention: Mention | None = None

    def __init__(
        self,
        cause: str | Mention,
        *,
        code: str | None = None,
        location: Location = location,
        hint: Hint | str | None = None,
    ) -> None:
        if isinstance(cause, Mention):
            self._mention, cause = cause, "".join(cause)
        super().__init__(cause)
        self.code, self.location = code, location
        self.hint = Hint(hint) if isinstance(hint, str) else hint

    # Not a plain property, since Ray assigns to `cause` when it passes an error on from a task.
    @cached_property
    def cause(self) -> str:
        """What is wrong, without the file's name and the way on."""
        return str(self.args[0])

    def __str__(self) -> str:
        return self.spelled(str)

    def spelled(self, spell: Callable[[str], str | None]) -> str:
        """The message, with the option of its hint as `spell` names it."""
        file, line = self.location.file, self.location.line
        place = "" if file is None else f"{file}: " if line is None else f"{file}, line {line}: "
        way_on = self.hint.spelled(spell) if self.hint else ""
        return f"{place}{self.cause} {way_on}" if way_on else place + self.cause

    def at(self, file: str) -> Self:
        """A copy that names the file in which it was found. A line of another file is dropped."""
        located = copy.copy(self)
        line = self.location.line if self.location.file in (None, file) else None
        located.location = self.location._replace(file=file, line=line)
        return located

    def naming(self, name: str) -> Self:
        """A copy whose cause calls the input `name`, in the place of `texts[3]` or `the text`."""
        renamed = copy.copy(self)
        if self._mention is not None:
            renamed._mention = self._mention._replace(name=name)
            renamed.cause = "".join(renamed._mention)
            renamed.args = (renamed.cause,)
        return renamed


class TokenloomError(_Message):
    """The base of every error that bad input can cause. It has a `cause`, `code`, `location` and `hint`."""


class LoadError(TokenloomError):
    """A tokenizer cannot be found, read or compiled."""


class EncodeError(TokenloomError):
    """A text cannot be encoded, or the options of the call contradict each other."""


class DecodeError(TokenloomError):
    """A sequence of ids cannot be decoded."""


class ChatError(TokenloomError):
    """A chat cannot be rendered, or its assistant mask cannot be worked out."""


class PackError(TokenloomError):
    """A corpus cannot be packed as asked, or the output folder is not free for it."""


class TokenloomWarning(_Message, UserWarning):
    """The work went on, but the result may not be what was meant. It has the fields of `TokenloomError`."""


def bad_field(
    json_path: str, problem: str, hint: str | None = None, code: str = "invalid-field"
) -> LoadError:
    """The error for a value in a tokenizer.json. Its cause reads `$.path: problem`."""
    return LoadError(f"{json_path}: {problem}", code=code, location=Location(json_path=json_path), hint=hint)


def warn(warning: TokenloomWarning | str) -> None:
    """Gives a TokenloomWarning that points at the line which called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, TokenloomWarning, stacklevel=level)
