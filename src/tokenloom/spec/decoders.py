"""Decoders, with the fields that tokenizer.json gives them."""

from tokenloom.spec.record import Component, Pattern, PrependScheme


class BPE(Component, tag="BPEDecoder", frozen=True):
    suffix: str


class ByteFallback(Component, frozen=True):
    pass


class ByteLevel(Component, frozen=True):
    add_prefix_space: bool = True
    trim_offsets: bool = True
    use_regex: bool = True


class CTC(Component, frozen=True):
    pad_token: str
    word_delimiter_token: str
    cleanup: bool


class Fuse(Component, frozen=True):
    pass


class Metaspace(Component, frozen=True):
    replacement: str
    prepend_scheme: PrependScheme = "always"
    split: bool = True


class Replace(Component, frozen=True):
    pattern: Pattern
    content: str


class Strip(Component, frozen=True):
    content: str
    start: int
    stop: int


class WordPiece(Component, frozen=True):
    prefix: str
    cleanup: bool


Decoder = BPE | ByteFallback | ByteLevel | CTC | Fuse | Metaspace | Replace | Strip | WordPiece
