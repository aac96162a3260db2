"""A tokenizer as frozen data: what every format is read into, and what the compiler starts from."""

from typing import Literal

from msgspec import UNSET, UnsetType

from tokenloom.spec.decoders import Decoder
from tokenloom.spec.lengths import StoredPadding, Truncation
from tokenloom.spec.models import Model
from tokenloom.spec.normalizers import Normalizer
from tokenloom.spec.post_processors import PostProcessor
from tokenloom.spec.pre_tokenizers import PreTokenizer
from tokenloom.spec.record import Record


class AddedToken(Record, frozen=True):
    """A string that is cut out of the text before the model sees it."""

    id: int
    """The id that the file declares. The actual id follows from the vocabulary and the order of the list."""
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = False
    special: bool = False
    matching: Literal["llama.cpp", "never"] | UnsetType = UNSET
    """Rules that tokenizer.json lacks. Where a token has llama.cpp's, longer tokens are looked for first and
    only ASCII is stripped. One that never matches just holds a role."""


class Spec(Record, frozen=True):
    """The content of a tokenizer.json, with nested sequences of components flattened."""

    model: Model
    added_tokens: tuple[AddedToken, ...] = ()
    normalizers: tuple[Normalizer, ...] = ()
    pre_tokenizers: tuple[PreTokenizer, ...] = ()
    post_processors: tuple[PostProcessor, ...] | None = None
    """None when the file has no post-processor, which differs from an empty sequence of them."""
    decoders: tuple[Decoder, ...] | None = None
    """None joins tokens with spaces; an empty sequence joins them with nothing."""
    truncation: Truncation | None = None
    padding: StoredPadding | None = None
    is_verbatim: bool = False
    """Taken from a running tokenizer, so its scores and declared ids are exactly the actual ones. Reading a
    file rounds the first loosely and ignores the second."""
    is_continuation: bool = False
    """Its texts follow other ids, so nothing is put before their start or stripped from it."""
