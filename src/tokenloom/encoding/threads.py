"""How many threads a call uses."""

import math
import os
from collections.abc import Iterator
from functools import cache
from numbers import Integral
from pathlib import Path

from tokenloom.errors import EncodeError
from tokenloom.limits import MAX_THREADS


def thread_count(asked: int | None) -> int:
    if asked is None:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(allowed, cpu_quota())
    if not isinstance(asked, Integral) or asked < 1:
        raise EncodeError(f"threads must be a whole number from 1, or None for all cores, not {asked!r:.40}.")
    return min(int(asked), MAX_THREADS)


@cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The cores' worth of time that this process's control group and those above it allow."""
    quota = MAX_THREADS
    for folder in _control_groups(root):
        words = _words(folder / "cpu.max") or _words(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            quota = min(quota, math.ceil(int(words[0]) / int(words[1])))
    return quota


def _control_groups(root: Path) -> Iterator[Path]:
    for line in _words(root / "proc/self/cgroup"):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers == "" or "cpu" in controllers.split(","):
            path = Path(group.lstrip("/"))
            yield from (root / "sys/fs/cgroup" / controllers / level for level in (path, *path.parents))


def _words(*paths: Path) -> list[str]:
    try:
        return [word for path in paths for word in path.read_text(errors="replace").split()]
    except OSError:
        return []
