"""Run any Hugging Face tokenizer exactly and fast."""

from tokenloom.chunking import Chunk
from tokenloom.decoding import DecodeStream
from tokenloom.encoding import Batch, Encoding
from tokenloom.errors import DecodeError, EncodeError, LoadError, TokenloomError, TokenloomWarning
from tokenloom.spec.lengths import Padding, Truncation
from tokenloom.tokenizer import Tokenizer, load

__all__ = [
    "Batch",
    "Chunk",
    "DecodeError",
    "DecodeStream",
    "EncodeError",
    "Encoding",
    "LoadError",
    "Padding",
    "Tokenizer",
    "TokenloomError",
    "TokenloomWarning",
    "Truncation",
    "load",
]
