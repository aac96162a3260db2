"""What tokenloom raises and warns with. A message names the cause and the way on."""

import sys
import warnings


class TokenloomError(Exception):
    """The base of every error that bad input can cause."""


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


class TokenloomWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""


def warn(message: str) -> None:
    """Gives a TokenloomWarning that points at the line which called into this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TokenloomWarning, stacklevel=level)
