"""The switches of the fast paths. None of them changes a result, and the tests hold them to that."""

from tokenloom.limits import CACHE_BYTES
from tokenloom.spec.record import Record


class Optimizations(Record, frozen=True):
    """The defaults switch everything on."""

    text_cuts: bool = True
    """Cut the text into fragments, which are looked up in the cache before any stage sees them."""
    scan: bool = True
    """Find all the pieces of a text in one scan, and look them up together."""
    merge_cuts: bool = True
    """Cut a BPE piece between characters that no merge joins."""
    token_lengths: bool = True
    """Work offsets out from the tokens' lengths, without encoding the text again."""
    cache_bytes: int = CACHE_BYTES
    span_bytes: int = 1 << 15
    """About how much text a thread takes at a time."""
    simd: str | None = None
    """One of `_kernel.simd_backends()`; None is the best that this processor runs."""
