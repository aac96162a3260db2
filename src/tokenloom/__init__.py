"""Run any Hugging Face tokenizer exactly and fast."""

from tokenloom.errors import DecodeError, EncodeError, LoadError, TokenloomError, TokenloomWarning

__all__ = ["DecodeError", "EncodeError", "LoadError", "TokenloomError", "TokenloomWarning"]
