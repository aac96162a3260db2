"""A SentencePiece model as data, and as a Spec that gives the same ids."""

import enum
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import spec_builder
from tokenloom.formats.fields import quoted
from tokenloom.formats.spec_builder import isolating, literal, regex
from tokenloom.spec import AddedToken, Spec, decoders, models, normalizers, pre_tokenizers
from tokenloom.spec.record import Record

MARKER = "▁"
ESCAPE_SPACES = normalizers.Replace(literal(" "), MARKER)

_OUT_OF_REACH = -10_000.0
"""tokenizer.json cannot keep text from matching a Unigram piece, so such a piece loses to any other path."""


class Kind(enum.IntEnum):
    """GGUF has the same numbers."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


_RESERVED = (Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED)


class Piece(Record, frozen=True, gc=False):
    text: str
    score: float
    kind: int


class Model(Record, frozen=True):
    pieces: Sequence[Piece]
    algorithm: Literal["unigram", "bpe", "char"]
    charsmap: bytes = b""
    add_dummy_prefix: bool = True
    remove_extra_whitespaces: bool = True
    escape_whitespaces: bool = True
    treat_whitespace_as_suffix: bool = False
    maps_marker: bool = False
    """The character map turns a marker in the text into a space."""

    def of_kind(self, *kinds: Kind) -> dict[str, int]:
        return {piece.text: id for id, piece in enumerate(self.pieces) if piece.kind in kinds}


def spec_of(model: Model) -> Spec:
    vocab = {piece.text: id for id, piece in enumerate(model.pieces)}
    for id, piece in enumerate(model.pieces):
        if vocab[piece.text] != id or not piece.text or not math.isfinite(piece.score):
            raise LoadError(
                f"piece {id}, {quoted(piece.text)}, is empty, repeated or without a score.",
                hint="Get a fresh copy.",
            )
    added = spec_builder.special(model.of_kind(Kind.UNKNOWN, Kind.CONTROL))
    normalizing, decoding = _normalizers(model), _decoders(model)
    if model.algorithm == "unigram":
        return _with_words(model, Spec(_unigram(model), added, normalizing, _guard(model), decoders=decoding))
    kept_whole = model.of_kind(Kind.USER_DEFINED)
    splitters: tuple[pre_tokenizers.PreTokenizer, ...] = ()
    if normalizing == (ESCAPE_SPACES,):
        added += tuple(AddedToken(id, text, normalized=True) for text, id in kept_whole.items())
    elif kept_whole:
        # An added token's own text is normalized too, and would only match with the dummy prefix before it.
        splitters = _isolators(model)
    return Spec(_bpe(model, vocab, bool(splitters)), added, normalizing, splitters, decoders=decoding)


def _unigram(model: Model) -> models.Unigram:
    def score_of(piece: Piece) -> float:
        if piece.kind == Kind.USER_DEFINED:
            return 0.1 * (len(piece.text.encode()) - 1)
        return piece.score if piece.kind == Kind.NORMAL else _OUT_OF_REACH

    return models.Unigram(
        spec_builder.raw([(piece.text, score_of(piece)) for piece in model.pieces]),
        next(iter(model.of_kind(Kind.UNKNOWN).values()), None),
        byte_fallback=bool(model.of_kind(Kind.BYTE)),
    )


def _bpe(model: Model, vocab: dict[str, int], looks_up_whole: bool) -> models.BPE:
    table = spec_builder.raw(vocab)
    ranks = (-piece.score if piece.kind == Kind.NORMAL else math.inf for piece in model.pieces)
    return models.BPE(
        table,
        spec_builder.raw(spec_builder.merges_of_ranks(table, ranks) if model.algorithm == "bpe" else []),
        unk_token=next(iter(model.of_kind(Kind.UNKNOWN)), None),
        fuse_unk=True,
        byte_fallback=bool(model.of_kind(Kind.BYTE)),
        ignore_merges=looks_up_whole,
    )


def _isolators(model: Model) -> tuple[pre_tokenizers.Split, ...]:
    """Each user-defined piece is cut out and looked up whole. What text must never spell is cut in two."""
    whole, texts = model.of_kind(Kind.USER_DEFINED), model.of_kind(*_RESERVED)
    reserved = _any_like(texts)
    if any(map(re.compile(reserved).fullmatch, whole)):
        reserved = _any_of(texts)
    return isolating(_any_of(whole)), isolating(rf"\A(?=(?:<0x[0-9A-F]{{2}}>|{reserved})\z).")


def _guard(model: Model) -> tuple[pre_tokenizers.PreTokenizer, ...]:
    """At any score `</s>` beats a path on which `<` is unknown, so such text is cut in two.

    No piece crosses the edge of an unknown character, so a cut there changes nothing else.
    """
    known = model.of_kind(Kind.NORMAL, Kind.USER_DEFINED)
    rests = defaultdict(list)
    for text in model.of_kind(*_RESERVED, Kind.BYTE):
        is_known = [char in known for char in text]
        if len(text) > 1 and not all(is_known):
            edge = next((at for at in range(1, len(text)) if is_known[at] != is_known[0]), 1)
            rests[text[:edge]].append(text[edge:])
    if not rests:
        return ()
    pattern = "|".join(f"{_any_of([start])}(?={_any_like(texts)})" for start, texts in rests.items())
    return (pre_tokenizers.Split(regex(pattern), "MergedWithPrevious", invert=False),)


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(
        re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text) for text in sorted(texts, key=len, reverse=True)
    )


def _any_like(texts: Iterable[str]) -> str:
    """With any number in the place of each, which keeps the pattern of a thousand numbered tokens small."""
    return "|".join(dict.fromkeys(re.sub("[0-9]+", "[0-9]+", _any_of([text])) for text in texts))


def _with_words(model: Model, spec: Spec) -> Spec:
    """Where the marker only ever starts a piece, no path crosses it, and words can be taken one by one."""
    texts = [piece.text for piece in model.pieces if MARKER in piece.text]
    if not model.escape_whitespaces or MARKER not in texts or any(MARKER in text[1:] for text in texts):
        return spec
    has_prefix = model.add_dummy_prefix and not model.treat_whitespace_as_suffix
    if not (has_prefix and model.remove_extra_whitespaces and model.maps_marker):
        return replace(spec, pre_tokenizers=(pre_tokenizers.Metaspace(MARKER, "never"), *spec.pre_tokenizers))
    # Each word gets exactly one marker. Said so, the compiler can prove that a long text may be cut.
    words = pre_tokenizers.CharDelimiterSplit(" "), pre_tokenizers.Metaspace(MARKER, "always")
    return replace(spec, normalizers=spec.normalizers[:1], pre_tokenizers=(*words, *spec.pre_tokenizers))


def _normalizers(model: Model) -> tuple[normalizers.Normalizer, ...]:
    marker = MARKER if model.escape_whitespaces else " "
    steps: list[normalizers.Normalizer] = []
    if model.charsmap:
        steps.append(normalizers.Precompiled(model.charsmap))
    if model.remove_extra_whitespaces:
        ending = f"[ {MARKER}]" if model.escape_whitespaces else " "
        steps.append(normalizers.Replace(regex(rf"\A +|{ending}+\z| (?= )"), ""))
    if model.add_dummy_prefix:
        suffix = normalizers.Replace(regex(r"(?<=[\s\S])\z"), marker)
        steps.append(suffix if model.treat_whitespace_as_suffix else normalizers.Prepend(marker))
    return (*steps, ESCAPE_SPACES) if model.escape_whitespaces else tuple(steps)


def _decoders(model: Model) -> tuple[decoders.Decoder, ...]:
    steps: list[decoders.Decoder] = [decoders.Replace(literal(MARKER), " ")]
    if model.of_kind(Kind.BYTE):
        steps.append(decoders.ByteFallback())
    steps.append(decoders.Fuse())
    if model.add_dummy_prefix:
        at_end = model.treat_whitespace_as_suffix
        steps.append(decoders.Strip(" ", start=int(not at_end), stop=int(at_end)))
    return tuple(steps)
