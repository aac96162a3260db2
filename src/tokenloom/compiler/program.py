"""Puts the steps of a pipeline in order and hands them to the kernel."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenloom import _kernel
from tokenloom.compiler import (
    added,
    bitsets,
    cut_rules,
    cuts,
    normalizers,
    pre_tokenizers,
    steps,
)
from tokenloom.compiler.added import AddedVocabulary
from tokenloom.compiler.models import CompiledModel, compile_model
from tokenloom.compiler.optimizations import Optimizations
from tokenloom.compiler.scan import Scan, compile_scan
from tokenloom.compiler.steps import Step
from tokenloom.errors import LoadError
from tokenloom.limits import MAX_COMPONENTS
from tokenloom.patterns import may_match_nothing
from tokenloom.spec import Spec, models
from tokenloom.spec.record import Record


class Shortcut(NamedTuple):
    name: str
    why_not: str | None
    """None if the file gets it."""


class Program(Record, frozen=True):
    """A compiled Spec: the kernel's engine, and what Python needs to know of it."""

    spec: Spec
    optimizations: Optimizations
    model: CompiledModel
    added: AddedVocabulary
    steps: tuple[Step, ...]
    """All that comes before the model, as the file describes it: `_kernel.pieces` can run their stages."""
    engine: _kernel.Engine
    shortcuts: tuple[Shortcut, ...]

    @property
    def unknown_id(self) -> int | None:
        """What the model gives for text that it has no token for."""
        model = self.spec.model
        if isinstance(model, models.Unigram):
            return model.unk_id
        return None if model.unk_token is None else self.id_of(model.unk_token)

    @property
    def id_bound(self) -> int:
        """One more than the highest id."""
        return max(self.model.vocabulary.id_bound, max(self.added.tokens, default=-1) + 1)

    def id_of(self, token: str) -> int | None:
        id = self.added.ids.get(token)
        return self.model.vocabulary.id_of(token) if id is None else id

    def token_of(self, id: int) -> str | None:
        if token := self.added.tokens.get(id):
            return token.content
        return self.model.vocabulary.token_of(id) if 0 <= id < _kernel.ID_BOUND else None


class _Cutting(NamedTuple):
    position: int
    stage: _kernel.Cuts | None
    why_not: str | None


def compile_spec(
    spec: Spec,
    optimizations: Optimizations,
    model: CompiledModel | None = None,
    *,
    hidden: frozenset[int] = frozenset(),
) -> Program:
    """`model` is that of a Program whose Spec differs in nothing but added tokens.

    Without one, a model is compiled that never gives the ids in `hidden`.
    """
    _check_size(spec)
    normalizing = [step for normalizer in spec.normalizers for step in normalizers.lower(normalizer)]
    splitting = [step for splitter in spec.pre_tokenizers for step in pre_tokenizers.lower(splitter)]
    normalizing_tokens = normalizing
    if spec.is_continuation:
        from tokenloom.compiler import continuation

        normalizing, splitting = continuation.lower(spec)
    # The byte map treats inserted text apart, and only origins tell it from the rest.
    tracks_all = _maps_inserted_bytes([*normalizing, *splitting])
    ends_in_bytes = bool(splitting) and isinstance(splitting[-1], steps.ByteMap)
    model = model or compile_model(
        spec.model, ends_in_bytes and not tracks_all, optimizations, spec.is_verbatim, hidden
    )

    vocabulary = added.number(spec.added_tokens, model.vocabulary, normalizing_tokens, spec.is_verbatim)
    raw_tokens = added.searched(vocabulary, normalized=False)
    normalized_tokens = added.searched(vocabulary, normalized=True)
    raw, normalized = added.passes(raw_tokens), added.lower(normalized_tokens)
    tracker = _tracker([*normalizing, *splitting], tracks_all)
    # What finds added tokens in the caller's own text comes before the cuts, and needs no proof.
    first: list[Step] = [*raw] if normalizing else [*raw, *normalized]
    middle: list[Step] = [*tracker, *normalizing, *normalized] if normalizing else tracker
    last = splitting[:-1] if model.reads_bytes else splitting

    cutting = _prove_cuts(spec, model, middle, last, optimizations)
    stages = [step.stage for step in (*first, *middle, *last)]
    scan = compile_scan([*middle, *last], model, optimizations)
    if scan.stage:
        stages.insert(-1, scan.stage)
    elif cutting.stage:
        stages.insert(len(first) + cutting.position, cutting.stage)
    cuts_raw_text = cutting.stage is not None and cutting.position == 0
    guards = (
        added.lower(raw_tokens + normalized_tokens) if len(first) > 1 else [*raw, *normalized][: len(first)]
    )
    engine = _kernel.Engine(
        [*stages, model.stage],
        added_tokens=guards[0].stage if guards else None,
        cuts=cutting.stage if cuts_raw_text else None,
        stretch_length=optimizations.span_bytes,
        cache_bytes=0 if model.is_random else optimizations.cache_bytes,
        simd=optimizations.simd or _kernel.simd_backends()[0],
    )
    described = (*raw, *normalizing, *normalized, *splitting)
    return Program(
        spec,
        optimizations,
        model,
        vocabulary,
        described,
        engine,
        _shortcuts(model, described, cutting, scan, optimizations),
    )


def _check_size(spec: Spec) -> None:
    chains = (spec.normalizers, spec.pre_tokenizers, spec.post_processors or (), spec.decoders or ())
    if (count := sum(map(len, chains))) > MAX_COMPONENTS:
        raise LoadError(f"the pipeline has {count:,} components, and the limit is {MAX_COMPONENTS}.")


def _maps_inserted_bytes(pipeline: Sequence[Step]) -> bool:
    inserts = False
    for step in pipeline:
        if isinstance(step, steps.ByteMap) and inserts:
            return True
        inserts |= isinstance(step, steps.Replace) and may_match_nothing(step.matcher)
        inserts |= isinstance(step, steps.Prefix) and step.is_empty
    return False


def _tracker(pipeline: Sequence[Step], tracks_all: bool) -> list[Step]:
    if tracks_all or cuts.needs_origins(pipeline):
        return [steps.Tracker(_kernel.tracker(not tracks_all), "note where each character came from")]
    return []


def _prove_cuts(
    spec: Spec, model: CompiledModel, middle: list[Step], last: list[Step], optimizations: Optimizations
) -> _Cutting:
    if not optimizations.text_cuts:
        return _Cutting(0, None, "it is switched off")
    if model.is_random:
        return _Cutting(0, None, "dropout makes merges random")
    if _maps_inserted_bytes([*middle, *last]):
        return _Cutting(0, None, "the byte map treats a piece that is all inserted text apart")
    of_model = []
    looks_up_whole_pieces = isinstance(spec.model, models.BPE) and spec.model.ignore_merges
    if isinstance(model.stage, _kernel.ScoredBpe) or (
        isinstance(model.stage, _kernel.Bpe) and model.stage.cuts_pieces and not looks_up_whole_pieces
    ):
        of_model = cuts.of_merges(model.stage)
    late = cuts.through(last, [], of_model)
    if early := cut_rules.chosen(cuts.through(middle, last, late)):
        return _Cutting(0, _cuts_stage(early, [*middle, *last], spec.is_continuation), None)
    if late := cut_rules.chosen(late):
        return _Cutting(len(middle), _cuts_stage(late, last, spec.is_continuation), None)
    return _Cutting(0, None, "no two characters are proved to have a boundary between them in every text")


def _cuts_stage(chosen: list[cut_rules.Rule], later: list[Step], is_continuation: bool) -> _kernel.Cuts:
    rows = [
        (bitsets.to_bytes(before), bitsets.to_bytes(after), bitsets.to_bytes(then or 0), then is None)
        for before, after, then in chosen
    ]
    places_differ = cuts.treats_start_apart(later) or any(isinstance(step, steps.Tracker) for step in later)
    matches_specials = any(t.special for step in later if isinstance(step, steps.Added) for t in step.tokens)
    return _kernel.Cuts(rows, places_differ or is_continuation, matches_specials)


def _shortcuts(
    model: CompiledModel,
    pipeline: Sequence[Step],
    cutting: _Cutting,
    scan: Scan,
    optimizations: Optimizations,
) -> tuple[Shortcut, ...]:
    no_cache = "dropout makes merges random" if model.is_random else None
    no_raw_cuts = cutting.why_not or ("no cut is proved across the normalizers" if cutting.position else None)
    found = [
        Shortcut("cache of ids", no_cache if optimizations.cache_bytes else "it is switched off"),
        Shortcut("all pieces found in one scan", scan.why_not),
        Shortcut(
            "fragments looked up before splitting", "the scan does better" if scan.stage else cutting.why_not
        ),
        Shortcut("long texts cut for threads and early stops", no_raw_cuts),
        Shortcut("pieces cut where no merge joins two characters", model.why_no_merge_cuts),
    ]
    for step in pipeline:
        if isinstance(step, steps.Split | steps.Replace):
            found.append(Shortcut(f"automaton to {step.description}", step.matcher.why_no_automaton))
    return tuple(found)
