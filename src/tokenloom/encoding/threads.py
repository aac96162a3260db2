"""How many threads a call uses."""

from functools import cache
from numbers import Integral
from pathlib import Path

from tokenloom import system
from tokenloom.errors import EncodeError
from tokenloom.limits import MAX_THREADS


def thread_count(asked: int | None) -> int:
    """The option `threads`, checked. None gives the cores that the process may use."""
    if asked is None:
        return min(system.allowed_cores(), cpu_quota())
    if not isinstance(asked, (int, Integral)) or asked < 1:
        raise EncodeError(f"threads must be a whole number from 1, or None for all cores, not {asked!r:.40}.")
    return min(int(asked), MAX_THREADS)


@cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The cores' worth of time that this process's control group and those above it allow."""
    return min([MAX_THREADS, *system.cpu_quotas(root)])
