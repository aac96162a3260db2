"""What several packages ask of a Spec, whichever way its file spells the answer."""

from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from tokenloom.spec import Spec, models, normalizers, pre_tokenizers


class Affixes(NamedTuple):
    prefix: str = ""
    """Marks each symbol of a piece but the first."""
    suffix: str = ""
    """Marks the last."""

    def forms(self, char: str) -> list[str]:
        forms = (before + char + after for after in ("", self.suffix) for before in ("", self.prefix))
        return list(dict.fromkeys(forms))

    def bare(self, token: str) -> str:
        token = token.removeprefix(self.prefix) or token
        return token.removesuffix(self.suffix) or token

    def spelled(self, token: str) -> list[str]:
        """The symbols that a token is merged from."""
        bare = self.bare(token)
        symbols = [self.prefix + char for char in bare]
        symbols[0] = symbols[0] if token.startswith(symbols[0]) else bare[0]
        symbols[-1] += self.suffix if token.endswith(bare + self.suffix) else ""
        return symbols

    def joined(self, left: str, right: str) -> str:
        return left + right[len(self.prefix) :]


def merges_of(bpe: models.BPE) -> list[tuple[str, str]]:
    """As pairs, in whichever way the file spells them."""
    merges = msgspec.json.decode(bpe.merges, type=list[str | tuple[str, str]])
    return [
        entry.partition(" ")[::2] if isinstance(entry, str) else entry
        for entry in merges
        if not (isinstance(entry, str) and entry.startswith("#version"))
    ]


def affixes_of(model: models.Model) -> Affixes:
    match model:
        case models.BPE():
            return Affixes(model.continuing_subword_prefix or "", model.end_of_word_suffix or "")
        case models.WordPiece():
            return Affixes(model.continuing_subword_prefix)
        case _:
            return Affixes()


def pieces_of(model: models.Unigram) -> list[tuple[str, Raw]]:
    """Scores stay text, because other digits for the same number can be read as another score."""
    return msgspec.json.decode(model.vocab, type=list[tuple[str, Raw]])


def falls_back(model: models.Model) -> bool:
    return isinstance(model, models.BPE | models.Unigram) and model.byte_fallback


def is_byte_level(spec: Spec) -> bool:
    steps = (*spec.normalizers, *spec.pre_tokenizers)
    return any(isinstance(step, normalizers.ByteLevel | pre_tokenizers.ByteLevel) for step in steps)


def raw(value: object) -> msgspec.Raw:
    """A vocabulary or merges as JSON, the form in which a Spec holds them."""
    return msgspec.Raw(msgspec.json.encode(value))


def without_dropout(model: models.Model) -> models.Model:
    return replace(model, dropout=None) if isinstance(model, models.BPE) else model
