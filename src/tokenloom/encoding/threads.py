"""How many threads a call uses."""

import math
import os
import re
from collections.abc import Iterator
from functools import cache
from numbers import Integral
from pathlib import Path

from tokenloom.errors import EncodeError
from tokenloom.limits import MAX_THREADS


def thread_count(asked: int | None) -> int:
    """The option `threads`, checked. None gives the cores that the process may use."""
    if asked is None:
        allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(allowed, cpu_quota())
    if not isinstance(asked, (int, Integral)) or asked < 1:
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
    """The folders of this process's groups that can limit its time, wherever they are mounted."""
    groups = {
        controller: Path(group)
        for _, controllers, group in (line.split(":", 2) for line in _lines(root / "proc/self/cgroup"))
        for controller in controllers.split(",")
    }
    for line in _lines(root / "proc/self/mountinfo"):
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        controller = "" if kind == "cgroup2" else "cpu" if kind == "cgroup" and "cpu" in options else None
        if controller is not None and (group := groups.get(controller)):
            # A container mounts only its own part of the tree.
            top, folder = (re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), f) for f in fields[3:5])
            path = group.relative_to(top) if group.is_relative_to(top) else Path()
            yield from (root / folder.lstrip("/") / level for level in (path, *path.parents))


def _words(*paths: Path) -> list[str]:
    return [word for path in paths for line in _lines(path) for word in line.split()]


def _lines(path: Path) -> list[str]:
    try:
        return [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except OSError:
        return []
