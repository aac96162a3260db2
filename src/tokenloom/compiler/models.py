"""A model's record to the kernel's tables."""

from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import assert_never

import msgspec

from tokenloom import _kernel
from tokenloom.compiler.optimizations import Optimizations
from tokenloom.errors import bad_field
from tokenloom.spec import models
from tokenloom.spec.record import Record


class CompiledModel(Record, frozen=True):
    """A model's vocabulary and last stage. Programs that differ only in other stages can share one."""

    vocabulary: _kernel.Vocabulary
    stage: _kernel.Model
    reads_bytes: bool
    """It takes the place of a last step that spells bytes as characters."""
    is_random: bool = False
    why_no_merge_cuts: str | None = "the model has no merges"
    hidden: frozenset[int] = frozenset()
    """Ids of the vocabulary that it never gives."""


def compile_model(
    model: models.Model,
    follows_byte_map: bool,
    optimizations: Optimizations,
    is_verbatim: bool = False,
    hidden: frozenset[int] = frozenset(),
) -> CompiledModel:
    """Has the kernel read and check the vocabulary and the merges."""
    with _reading("vocab"):
        is_scored = isinstance(model, models.Unigram)
        read = _kernel.Vocabulary.from_scored if is_scored else _kernel.Vocabulary.from_object
        vocabulary = read(model.vocab)
    match model:
        case models.BPE(scoring=models.Scoring() as scoring):
            unknown_id = vocabulary.id_of(model.unk_token) if model.unk_token else None
            options = _scored(scoring, unknown_id, model.byte_fallback)
            merging = _kernel.ScoredBpe(vocabulary, options, scoring.whole, scoring.undone, sorted(hidden))
            return CompiledModel(vocabulary, merging, False, why_no_merge_cuts=None, hidden=hidden)
        case models.Unigram(scoring=models.Scoring() as scoring):
            options = _scored(scoring, model.unk_id, model.byte_fallback)
            stage = _kernel.scored_unigram(
                vocabulary, options, scoring.unknown_score, scoring.rounds, scoring.marker, sorted(hidden)
            )
        case models.BPE():
            return _bpe(model, vocabulary, follows_byte_map, optimizations, hidden)
        case models.Unigram(_, unk_id, byte_fallback):
            if unk_id is not None and unk_id >= vocabulary.id_bound:
                raise bad_field(
                    "$.model.unk_id",
                    f"it is {unk_id}, but the vocabulary has {vocabulary.id_bound} entries.",
                    "Give the unknown token's place in the list.",
                )
            if is_verbatim:
                vocabulary.set_scores(array("d", (score for _, score in msgspec.json.decode(model.vocab))))
            stage = _kernel.unigram(
                vocabulary, _kernel.ID_BOUND if unk_id is None else unk_id, byte_fallback, sorted(hidden)
            )
        case models.WordPiece(_, unknown, prefix, most_chars):
            stage = _kernel.word_piece(vocabulary, unknown, prefix, most_chars, sorted(hidden))
        case models.Renumbered():
            stage = _renumbered(model, vocabulary, optimizations, hidden)
        case models.WordLevel(_, unknown):
            stage = _kernel.word_level(vocabulary, unknown, sorted(hidden))
        case _:
            assert_never(model)
    return CompiledModel(vocabulary, stage, reads_bytes=False, hidden=hidden)


def _renumbered(
    model: models.Renumbered,
    vocabulary: _kernel.Vocabulary,
    optimizations: Optimizations,
    hidden: frozenset[int],
) -> _kernel.Model:
    unknown_id = vocabulary.id_of(model.unk_token)
    if unknown_id is None or not all(0 <= id < vocabulary.id_bound for ids in model.ids for id in ids):
        raise bad_field("$.model", "it gives ids that its vocabulary lacks.", "Get a fresh copy of the file.")
    inner_hidden = frozenset(id for id, ids in enumerate(model.ids) if not hidden.isdisjoint(ids))
    inner = compile_model(model.inner, False, optimizations, hidden=inner_hidden)
    return _kernel.renumbered(vocabulary, inner.stage, model.ids, unknown_id, sorted(hidden))


def _scored(scoring: models.Scoring, unknown_id: int | None, byte_fallback: bool) -> _kernel.ScoredOptions:
    unknown_id = _kernel.ID_BOUND if unknown_id is None else unknown_id
    return _kernel.ScoredOptions(array("d", scoring.scores), unknown_id, byte_fallback)


def _bpe(
    bpe: models.BPE,
    vocabulary: _kernel.Vocabulary,
    follows_byte_map: bool,
    optimizations: Optimizations,
    hidden: frozenset[int],
) -> CompiledModel:
    prefix, suffix = bpe.continuing_subword_prefix or "", bpe.end_of_word_suffix or ""
    is_random = bool(bpe.dropout)
    reads_bytes = follows_byte_map and not (prefix or suffix or bpe.byte_fallback)
    obstacles = {
        "it is switched off": not optimizations.merge_cuts,
        "a symbol's spelling depends on its place in the piece": bool(prefix or suffix),
        "dropout makes merges random": is_random,
        "some tokens share an id": vocabulary.shares_ids,
    }
    why_not = next((reason for reason, applies in obstacles.items() if applies), None)
    with _reading("merges"):
        stage = _kernel.Bpe(
            vocabulary,
            bpe.merges,
            unknown=bpe.unk_token,
            prefix=prefix,
            suffix=suffix,
            dropout=bpe.dropout or 0.0,
            fuse_unknown=bpe.fuse_unk,
            byte_fallback=bpe.byte_fallback,
            ignore_merges=bpe.ignore_merges and not is_random,
            byte_level=reads_bytes,
            cut_pieces=why_not is None,
            hidden=sorted(hidden),
        )
    if why_not is None and not stage.cuts_pieces:
        why_not = "a merge takes the unknown token or a byte token"
    return CompiledModel(vocabulary, stage, reads_bytes, is_random, why_not, hidden)


@contextmanager
def _reading(table: str) -> Iterator[None]:
    try:
        yield
    except _kernel.Malformed as error:
        # The kernel quotes the file's tokens as they are, control characters included.
        entry, problem = (
            "".join(c if c.isprintable() else ascii(c)[1:-1] for c in part) for part in error.args
        )
        code = "bad-merge" if table == "merges" else "invalid-field"
        hint = "Correct the file there, or get a fresh copy."
        raise bad_field(f"$.model.{table}{entry}", f"{problem}.", hint, code) from None
