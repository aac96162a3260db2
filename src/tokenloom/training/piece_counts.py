"""The distinct pieces of a corpus with their counts, which is all that a trainer sees of it."""

from itertools import pairwise

from tokenloom import _kernel
from tokenloom.compiler import Optimizations
from tokenloom.compiler.models import compile_model
from tokenloom.errors import TokenloomError
from tokenloom.spec import models
from tokenloom.spec.record import Record
from tokenloom.spec.traits import without_dropout


class Pieces(Record, frozen=True):
    """Their order depends on how the threads ran, so no result may depend on it."""

    text: bytes
    bounds: memoryview
    """Piece i is text[bounds[i]:bounds[i + 1]]."""
    counts: memoryview
    are_bytes: bool
    """The pipeline's last step, which spells bytes as characters, is left to the model."""
    added_tokens: int
    """How many were cut out of the corpus."""
    corpus_bytes: int
    kept_share: float
    """Of the corpus, by bytes. It is below 1 if a memory limit dropped pieces."""

    def strings(self) -> list[str]:
        return [self.text[start:end].decode() for start, end in pairwise(self.bounds)]

    def describe(self) -> str:
        return f"{self.corpus_bytes:,} bytes in {len(self.counts):,} distinct pieces"


def encode_pieces(pieces: Pieces, model: models.Model, threads: int) -> tuple[memoryview, memoryview]:
    """The ids that a model gives all pieces, and their bounds."""
    stage = compile_model(without_dropout(model), pieces.are_bytes, Optimizations(merge_cuts=False)).stage
    engine = _kernel.Engine(
        [stage],
        added_tokens=None,
        cuts=None,
        stretch_length=Optimizations().span_bytes,
        cache_bytes=0,
        simd=_kernel.simd_backends()[0],
    )
    texts = _kernel.Texts()
    texts.add_packed_64(pieces.text, pieces.bounds, 0, len(pieces.counts))
    try:
        ids, bounds, *_ = engine.encode(texts, False, False, 0, (), (), _kernel.UNLIMITED, False, threads)
    except _kernel.EncodeFailure as failure:
        index = failure.args[1]
        piece = pieces.text[pieces.bounds[index] : pieces.bounds[index + 1]].decode()
        raise TokenloomError(
            f"The tokenizer cannot encode {piece!r:.60} in the corpus, and has no unknown token in its "
            "vocabulary. Leave such text out, or see what `tokenloom check` says of the tokenizer."
        ) from None
    return ids, bounds
