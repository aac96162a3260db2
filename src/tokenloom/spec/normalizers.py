"""Normalizers, with the fields that tokenizer.json gives them."""

from tokenloom.spec.record import Component, Pattern


class Bert(Component, tag="BertNormalizer", frozen=True):
    """BERT's clean-up. Without `strip_accents`, accents go if the text is lower-cased."""

    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None
    lowercase: bool = True


class ByteLevel(Component, frozen=True):
    """Spells each byte as a printable character."""


class Lowercase(Component, frozen=True):
    """Lower-cases each character on its own."""


class NFC(Component, frozen=True):
    """Canonical composition."""


class NFD(Component, frozen=True):
    """Canonical decomposition."""


class NFKC(Component, frozen=True):
    """Compatibility composition."""


class NFKD(Component, frozen=True):
    """Compatibility decomposition."""


class Nmt(Component, frozen=True):
    """Deletes some control characters, and turns others into spaces."""


class Precompiled(Component, frozen=True):
    """SentencePiece's character map."""

    precompiled_charsmap: bytes


class Prepend(Component, frozen=True):
    """Puts a string before a text that is not empty."""

    prepend: str


class PrependFirst(Component, tag="tokenloom.PrependFirst", frozen=True):
    """Like Prepend, but not after an added token. tokenizer.json lacks it."""

    prepend: str


class Replace(Component, frozen=True):
    """Replaces each match."""

    pattern: Pattern
    content: str


class Strip(Component, frozen=True):
    """Strips white space from the ends."""

    strip_left: bool
    strip_right: bool


class StripAccents(Component, frozen=True):
    """Deletes combining marks."""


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
    | PrependFirst
    | Replace
    | Strip
    | StripAccents
)
