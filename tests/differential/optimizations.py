"""The ways to run one file. They follow the fields of Optimizations, so a new switch is tested at once."""

from msgspec.structs import asdict

from tokenloom import _kernel
from tokenloom.compiler import Optimizations

_SWITCHES = [name for name, value in asdict(Optimizations()).items() if value is True]

OPTIMIZATIONS = {
    "default": Optimizations(),
    "plain": Optimizations(**dict.fromkeys(_SWITCHES, False), cache_bytes=0),
    # A cache that is full after some dozens of entries, and a thread's share of a few characters.
    **{
        f"cramped {simd}": Optimizations(cache_bytes=4096, span_bytes=8, simd=simd)
        for simd in _kernel.simd_backends()
    },
    **{f"no {switch}": Optimizations(**{switch: False}) for switch in _SWITCHES},
}


def some_variants(seed):
    """The default and two more, so that consecutive seeds take all in turn."""
    default, *others = OPTIMIZATIONS
    return [default, *(others[(seed + step) % len(others)] for step in (0, 2))]
