"""Counts the pieces of a corpus with the stages that will later encode it."""

from collections.abc import Iterable, Iterator

from msgspec import Raw
from msgspec.structs import replace

from tokenloom import _kernel
from tokenloom.compiler import Optimizations, compile_spec
from tokenloom.compiler.models import CompiledModel
from tokenloom.errors import TokenloomError, warn
from tokenloom.spec import Spec, models
from tokenloom.training.options import Options
from tokenloom.training.piece_counts import Pieces

_BATCH_LENGTH = 2 << 20
_BATCH_TEXTS = 1 << 16
_CACHE_BYTES = 16 << 20
# A piece's count, its bound and its slot, in tables that are half full on average.
_PIECE_OVERHEAD = 48


def count_pieces(spec: Spec, texts: Iterable[str | bytes], options: Options) -> Pieces:
    """Of the model, only the kind and the options matter."""
    tally = _Tally(replace(spec, model=_emptied(spec.model), post_processors=None), options)
    for batch in _batches(texts):
        tally.add(batch)
        options.progress("Counting", tally.corpus_bytes, None)
    return tally.finish()


def _emptied(model: models.Model) -> models.Model:
    match model:
        case models.Unigram():
            return models.Unigram(Raw(b"[]"))
        case models.BPE():
            return replace(model, vocab=Raw(b"{}"), merges=Raw(b"[]"))
        case _:
            return replace(model, vocab=Raw(b"{}"))


def _batches(texts: Iterable[str | bytes]) -> Iterator[tuple[str | bytes, ...]]:
    """They do not depend on the number of threads, and so neither does what a memory limit drops."""
    batch: list[str | bytes] = []
    length = 0
    for text in texts:
        batch.append(text)
        length += len(text)
        if length >= _BATCH_LENGTH or len(batch) == _BATCH_TEXTS:
            yield tuple(batch)
            batch, length = [], 0
    yield tuple(batch)


class _Tally:
    def __init__(self, spec: Spec, options: Options) -> None:
        self._spec, self._options = spec, options
        self._model = compile_spec(spec, Optimizations(text_cuts=False, cache_bytes=0)).model
        self._texts = self._added_tokens = self._dropped = self._dropped_bytes = self.corpus_bytes = 0
        self._use(self._new_counter())

    def add(self, batch: tuple[str | bytes, ...]) -> None:
        texts = _kernel.Texts()
        texts.add_objects(batch)
        try:
            ids, *_ = self._engine.encode(
                texts, False, False, 0, (), (), _kernel.UNLIMITED, False, self._options.threads
            )
        except _kernel.EncodeFailure as failure:
            cause, index, position = failure.args
            problem = {
                "surrogate": f"has half of a surrogate pair at position {position}. Mend it",
                "not_utf8": f"is not UTF-8 at byte {position}. Decode it with its own encoding",
            }.get(cause, "has over 2 GiB with no place where it can be cut. Give it in parts")
            raise TokenloomError(f"Text {self._texts + index:,} of the corpus {problem}.") from None
        self._added_tokens += self._counter.tally(ids)
        self._texts += len(batch)
        self.corpus_bytes += sum(
            len(text) if isinstance(text, bytes) or text.isascii() else len(text.encode()) for text in batch
        )
        self._keep_within_limit()

    def finish(self) -> Pieces:
        text, bounds, counts = self._counter.pieces()
        if not counts:
            cause = "no piece of it fits in the memory limit" if self._dropped else "nothing to learn from"
            raise TokenloomError(
                f"The corpus is empty: {self._texts:,} texts of {self.corpus_bytes:,} bytes in all, and "
                f"{cause}. Give texts that hold more than special tokens and dropped characters."
            )
        if self._dropped:
            warn(
                f"The counts outgrew the memory limit of {self._options.memory_limit:,} bytes, so rare "
                f"pieces were dropped {self._dropped:,} times and {len(counts):,} are left. Raise the limit "
                "for exact counts."
            )
        kept = self._counter.covered_bytes()
        sizes = self._added_tokens, self.corpus_bytes, kept / (kept + self._dropped_bytes)
        return Pieces(text, bounds, counts, self._model.reads_bytes, *sizes)

    def _keep_within_limit(self) -> None:
        limit = self._options.memory_limit
        pieces, size = self._counter.pieces_and_bytes()
        # The half that is kept is copied, and both tables must fit meanwhile.
        if limit is not None and size + pieces * _PIECE_OVERHEAD > limit * 2 // 3:
            smaller = self._new_counter()
            self._counter.copy_commonest(smaller, limit // 3, _PIECE_OVERHEAD)
            self._dropped += pieces - smaller.pieces_and_bytes()[0]
            self._dropped_bytes += self._counter.covered_bytes() - smaller.covered_bytes()
            self._use(smaller)

    def _new_counter(self) -> _kernel.Counter:
        # With an empty vocabulary, added tokens are numbered from 0.
        return _kernel.Counter(self._model.vocabulary, len(self._spec.added_tokens))

    def _use(self, counter: _kernel.Counter) -> None:
        model = CompiledModel(self._model.vocabulary, counter, self._model.reads_bytes)
        self._counter = counter
        self._engine = compile_spec(self._spec, Optimizations(cache_bytes=_CACHE_BYTES), model).engine
