"""Runs a tokenizer on trial texts: no warning, no exception, and the same ids every time."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tokenloom.checking.finding import Evidence
from tokenloom.compiler import compile_spec
from tokenloom.compiler.post_processors import Run, process
from tokenloom.core import Core
from tokenloom.errors import EncodeError
from tokenloom.lazy import lazy
from tokenloom.spec import Spec, models
from tokenloom.spec.traits import falls_back, is_byte_level
from tokenloom.tokenizer import Tokenizer, core_of, wrap
from tokenloom.unicode.byte_alphabet import mapped_bytes
from tokenloom.wording import id_list, quoted


class Outcome(NamedTuple):
    ids: list[int] | None
    """None if the text is refused."""
    dropped: int = 0

    @property
    def loses_text(self) -> bool:
        return self.ids is None or self.dropped > 0


class Runner:
    """A tokenizer, with the questions that rules and comparisons ask of it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        # The caller's own object must still give its one warning about dropped characters.
        self.core = core_of(tokenizer).fork()
        self.tokenizer = wrap(self.core)
        self.program = self.core.program
        self.spec = self.program.spec
        self.id_bound = self.program.id_bound
        self.is_byte_level, self.falls_back_to_bytes = is_byte_level(self.spec), falls_back(self.spec.model)

    @lazy
    def _unguarded(self) -> Tokenizer:
        """Splits special tokens as other engines do, whose model may build them again."""
        return wrap(self.core.without_guard().fork())

    def with_spec(self, spec: Spec) -> "Runner":
        own = self.spec
        suits = spec.model == own.model and (
            not self.program.model.reads_bytes
            or (spec.normalizers, spec.pre_tokenizers) == (own.normalizers, own.pre_tokenizers)
        )
        program = compile_spec(spec, self.program.optimizations, self.program.model if suits else None)
        return Runner(wrap(Core(program)))

    def run(
        self, text: str, pair: str | None = None, *, post_process: bool = False, plain: bool = False
    ) -> Outcome:
        """Encodes one text or pair. `plain` hands special tokens to the model as text."""
        try:
            batch = (self._unguarded if plain else self.tokenizer).encode_batch(
                [text],
                None if pair is None else [pair],
                add_special_tokens=post_process,
                split_special_tokens=plain,
                seed=0,
            )
        except EncodeError:
            return Outcome(None)
        return Outcome(batch[0].ids, batch.dropped)

    def ids(self, text: str, *, post_process: bool = False, plain: bool = False) -> list[int]:
        return self.run(text, post_process=post_process, plain=plain).ids or []

    def run_many(self, texts: Sequence[str]) -> tuple[list[list[int] | None], int]:
        """Each text's ids, and how many characters were dropped in all."""
        try:
            batch = self.tokenizer.encode_batch(texts, add_special_tokens=False, seed=0)
        except EncodeError:
            outcomes = list(map(self.run, texts))
            return [outcome.ids for outcome in outcomes], sum(outcome.dropped for outcome in outcomes)
        return [encoding.ids for encoding in batch], batch.dropped

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False)

    def spell(self, token: str) -> str:
        """The text that a token would stand for, although the vocabulary need not have it."""
        if self.is_byte_level:
            return (mapped_bytes(token) or b"").decode(errors="ignore")
        return token.replace("▁", " ")

    def show(self, text: str, *, post_process: bool = False, plain: bool = False) -> Evidence:
        """The text, with its ids and what they decode to."""
        ids = self.run(text, post_process=post_process, plain=plain).ids
        if ids is None:
            return Evidence(text, "cannot be encoded")
        return Evidence(text, f"encodes to {id_list(ids)}, which decodes to {quoted(self.decode(ids))}")

    @lazy
    def vocabulary(self) -> dict[str, int]:
        """The model's own, without the added tokens."""
        return self.program.model.vocabulary.to_dict()

    def layout(self, texts: int = 1) -> tuple[Run, ...] | None:
        """The post-processor's ids and the texts, in order. None if it fails."""
        try:
            return process(self.spec.post_processors, [[(0, 1)]] * texts, add_special_tokens=True).runs
        except EncodeError:
            return None

    @lazy
    def prefix_ids(self) -> list[int]:
        """What the post-processor puts before one text."""
        return [id for run in takewhile(lambda run: run.text is None, self.layout() or ()) for id in run.ids]

    @lazy
    def suffix_ids(self) -> list[int]:
        return [id for run in self.layout() or () for id in run.ids][len(self.prefix_ids) :]

    @lazy
    def sample_text(self) -> str:
        """A letter or digit that it has a token for, if there is one."""
        known = (text for text in ("a", "A", "1") if self.ids(text) not in ([], [self.unknown_id]))
        return next(known, "a" if self.run("a").ids is not None else "")

    @lazy
    def unknown_id(self) -> int | None:
        """What the model itself gives for text that it has no token for."""
        model = self.spec.model
        if isinstance(model, models.Unigram):
            return model.unk_id
        return None if model.unk_token is None else self.program.model.vocabulary.id_of(model.unk_token)
