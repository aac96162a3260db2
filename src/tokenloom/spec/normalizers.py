"""Normalizers, with the fields that tokenizer.json gives them."""

from tokenloom.spec.record import Component, Pattern


class Bert(Component, tag="BertNormalizer", frozen=True):
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


class ByteLevel(Component, frozen=True):
    pass


class Lowercase(Component, frozen=True):
    pass


class NFC(Component, frozen=True):
    pass


class NFD(Component, frozen=True):
    pass


class NFKC(Component, frozen=True):
    pass


class NFKD(Component, frozen=True):
    pass


class Nmt(Component, frozen=True):
    pass


class Precompiled(Component, frozen=True):
    precompiled_charsmap: bytes


class Prepend(Component, frozen=True):
    prepend: str


class Replace(Component, frozen=True):
    pattern: Pattern
    content: str


class Strip(Component, frozen=True):
    strip_left: bool
    strip_right: bool


class StripAccents(Component, frozen=True):
    pass


Normalizer = (
    Bert
    | ByteLevel
    | Lowercase
    | NFC
    | NFD
    | NFKC
    | NFKD
    | Nmt
    | Precompiled
    | Prepend
    | Replace
    | Strip
    | StripAccents
)
