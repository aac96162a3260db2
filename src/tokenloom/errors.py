"""What tokenloom raises and warns with. A message names the cause and the way on."""


class TokenloomError(Exception):
    """The base of every error that bad input can cause."""


class LoadError(TokenloomError):
    """A tokenizer cannot be found, read or compiled."""


class EncodeError(TokenloomError):
    """A text cannot be encoded, or the options of the call contradict each other."""


class DecodeError(TokenloomError):
    """A sequence of ids cannot be decoded."""


class TokenloomWarning(UserWarning):
    """The work went on, but the result may not be what was meant."""
