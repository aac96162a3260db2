"""A SentencePiece model as data, and as a Spec that gives the same ids."""

import enum
import math
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from msgspec.structs import replace

from tokenloom.errors import LoadError
from tokenloom.formats import portable, spec_builder
from tokenloom.formats.portable import ESCAPE_SPACES as ESCAPE_SPACES
from tokenloom.spec import AddedToken, Spec, decoders, models, pre_tokenizers
from tokenloom.spec.record import MARKER as MARKER
from tokenloom.spec.record import Record
from tokenloom.spec.traits import raw
from tokenloom.wording import quoted

_UNKNOWN_PENALTY = 10


class Kind(enum.IntEnum):
    """GGUF has the same numbers."""

    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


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
    unknown_text: str | None = None
    """What the unknown piece decodes to. Without a text it is skipped like any special token."""
    denormalizer: pre_tokenizers.SentencePiece | None = None

    def of_kind(self, *kinds: Kind) -> dict[str, int]:
        return {piece.text: id for id, piece in enumerate(self.pieces) if piece.kind in kinds}


def spec_of(model: Model) -> Spec:
    """Only what tokenizer.json cannot say of this very model takes a form that it lacks."""
    vocab = {piece.text: id for id, piece in enumerate(model.pieces)}
    for id, piece in enumerate(model.pieces):
        if vocab[piece.text] != id or not piece.text or not math.isfinite(piece.score):
            raise LoadError(
                f"piece {id}, {quoted(piece.text)}, is empty, repeated or without a score.",
                hint="Get a fresh copy.",
            )
    whole = model.of_kind(Kind.USER_DEFINED)
    own = _normalizer(model, whole)
    is_plain = not (own.charsmap or own.kept or (own.adds_suffix and own.trims))
    spec = Spec(
        _unigram(model) if model.algorithm == "unigram" else _bpe(model, vocab),
        spec_builder.special(model.of_kind(Kind.UNKNOWN, Kind.CONTROL)),
        normalizers=portable.plain_normalizers(own) if is_plain else (),
        pre_tokenizers=() if is_plain else (own,),
        decoders=(_decoder(model),),
    )
    if not isinstance(spec.model, models.BPE) or spec.model.scoring:
        return spec
    if _are_added(model, whole):
        added = (AddedToken(id, text, normalized=True) for text, id in whole.items())
        return replace(spec, added_tokens=(*spec.added_tokens, *added))
    # A control piece that is not cut in two is kept from the model like any special token.
    reserved = model.of_kind(Kind.UNKNOWN, Kind.CONTROL, Kind.UNUSED, Kind.BYTE)
    splitters = portable.isolators(whole, [text for text in reserved if not _starts_unknown(vocab, text)])
    bpe = replace(spec.model, ignore_merges=bool(whole))
    return replace(spec, model=bpe, pre_tokenizers=(*spec.pre_tokenizers, *splitters))


def _starts_unknown(vocab: Mapping[str, int], text: str) -> bool:
    """Whether a cut after the first character would give two unknown tokens in the place of one."""
    return "<0x00>" not in vocab and vocab.keys().isdisjoint(text[:2])


def _are_added(model: Model, whole: Iterable[str]) -> bool:
    """Whether user-defined pieces can be added tokens, whose own text is normalized too."""
    is_verbatim = not (model.charsmap or model.add_dummy_prefix or model.remove_extra_whitespaces)
    return is_verbatim and model.escape_whitespaces and not any(" " in text for text in whole)


def _normalizer(model: Model, whole: Iterable[str]) -> pre_tokenizers.SentencePiece:
    trims, at_end = model.remove_extra_whitespaces, model.treat_whitespace_as_suffix
    return pre_tokenizers.SentencePiece(
        model.charsmap,
        kept=tuple(whole) if model.charsmap or (trims and any("  " in text for text in whole)) else (),
        adds_prefix=model.add_dummy_prefix and not at_end,
        adds_suffix=model.add_dummy_prefix and at_end,
        trims=trims,
        escapes=model.escape_whitespaces,
        maps_marker=model.maps_marker,
    )


def _decoder(model: Model) -> decoders.SentencePiece:
    unknown = next(iter(model.of_kind(Kind.UNKNOWN)), None)
    return decoders.SentencePiece(
        byte_fallback=bool(model.of_kind(Kind.BYTE)),
        strips="all" if model.remove_extra_whitespaces else "one" if model.add_dummy_prefix else "none",
        stand_ins={unknown: model.unknown_text} if unknown and model.unknown_text else {},
        denormalizer=model.denormalizer,
    )


def _unigram(model: Model) -> models.Unigram:
    def score_of(piece: Piece) -> float:
        if piece.kind == Kind.USER_DEFINED:
            return 0.1 * (len(piece.text.encode()) - 1)
        return piece.score if piece.kind == Kind.NORMAL else -math.inf

    scores = array("d", map(score_of, model.pieces))
    lowest = min((piece.score for piece in model.pieces if piece.kind == Kind.NORMAL), default=0)
    marker = MARKER if model.escape_whitespaces else " "
    texts = model.of_kind(Kind.NORMAL, Kind.USER_DEFINED)
    starts_words = marker in texts and not any(marker in text[1:] for text in texts)
    listed = [
        (piece.text, max(score, portable.OUT_OF_REACH))
        for piece, score in zip(model.pieces, scores, strict=True)
    ]
    return models.Unigram(
        raw(listed),
        next(iter(model.of_kind(Kind.UNKNOWN).values()), None),
        byte_fallback=bool(model.of_kind(Kind.BYTE)),
        scoring=models.Scoring(
            "sentencepiece adds Unigram scores in 32 bits, and tokenizer.json in 64",
            scores.tobytes(),
            unknown_score=array("f", [lowest - _UNKNOWN_PENALTY])[0],
            rounds=True,
            marker=marker * starts_words,
        ),
    )


def _bpe(model: Model, vocab: dict[str, int]) -> models.BPE:
    # To sentencepiece, -0.0 is lower than 0.0.
    scores = [
        (piece.score or math.copysign(math.ulp(0), piece.score))
        if piece.kind in (Kind.NORMAL, Kind.UNUSED) and (model.algorithm == "bpe" or len(piece.text) == 1)
        else -math.inf
        for piece in model.pieces
    ]
    # sentencepiece also joins characters that are no pieces, so they get ids while the merges are listed.
    lacking = {char: id for id, char in enumerate(set("".join(vocab)) - vocab.keys(), len(vocab))}
    merges = spec_builder.merges_of_ranks(raw(vocab | lacking), (-score for score in scores))
    whole, undone = (tuple(model.of_kind(kind).values()) for kind in (Kind.USER_DEFINED, Kind.UNUSED))
    difference = next(_beyond_merges(model, vocab, scores, merges), None)
    if difference:
        unfit = lacking.keys() | model.of_kind(Kind.UNUSED)
        merges = [pair for pair in merges if unfit.isdisjoint((*pair, "".join(pair)))]
    return models.BPE(
        raw(vocab),
        raw(merges),
        unk_token=next(iter(model.of_kind(Kind.UNKNOWN)), None),
        fuse_unk=True,
        byte_fallback=bool(model.of_kind(Kind.BYTE)),
        scoring=models.Scoring(difference, array("d", scores).tobytes(), whole, undone)
        if difference
        else None,
    )


def _beyond_merges(
    model: Model, vocab: Mapping[str, int], scores: Sequence[float], merges: Sequence[tuple[str, str]]
) -> Iterator[str]:
    """Why a list of merges would give other ids than the scores do."""
    made = list(map("".join, merges))
    if tied := _tied(made, [scores[vocab[text]] for text in made]):
        yield f"{quoted(tied[0])} and {quoted(tied[1])} have the same score, and merges cannot share a rank"
    reached = set(made)
    for text in model.of_kind(Kind.UNUSED):
        if len(text) == 1 or text in reached:
            yield f"text can spell the unused piece {quoted(text)}"
    for char in sorted(set("".join(made)) - vocab.keys()):
        yield f"{quoted(char)} is part of a piece, but no piece itself"
    if (whole := model.of_kind(Kind.USER_DEFINED)) and not _are_added(model, whole):
        for text in model.of_kind(Kind.NORMAL):
            if len(text) > 1 and text not in reached:
                yield f"tokenizer.json would give {quoted(text)}, which no merge makes"
        for text in model.of_kind(Kind.UNKNOWN, Kind.UNUSED):
            if _starts_unknown(vocab, text):
                yield f"tokenizer.json would give {quoted(text)} for text that spells it"


def _tied(texts: Sequence[str], scores: Sequence[float]) -> list[str]:
    """Pieces that share a score, where the place in the text decides between them."""
    if len(set(scores)) == len(scores):
        return []
    groups = defaultdict(list)
    for text, score in zip(texts, scores, strict=True):
        groups[score].append(text)
    for group in (group for group in groups.values() if len(group) > 1):
        # If these are all the runs of one character, the leftmost join is always the longest.
        char = group[0][0]
        if group != [text for text in texts if not text.strip(char)]:
            return group
    return []
