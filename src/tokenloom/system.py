"""What differs between Linux and macOS. With `TOKENLOOM_PORTABLE=1`, Linux does without its own extras too.

The other calls, such as `flock` and `mmap`, mean the same on both. kernel/base/platform.hpp has the kernel's.
"""

import _socket  # `socket` takes five times as long to import.
import errno
import fcntl
import math
import os
import re
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PORTABLE = os.environ.get("TOKENLOOM_PORTABLE") == "1"

NO_SIGPIPE: int = 0 if PORTABLE else getattr(_socket, "MSG_NOSIGNAL", 0)
"""For `send`: an error in place of the signal, even if the program has stopped ignoring it."""


def sync(descriptor: int) -> None:
    """Waits until a file would survive a power cut. On macOS `fsync` leaves it in the drive's cache."""
    if hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):  # As on a network's disk.
                raise
    os.fsync(descriptor)


def start_write_back(descriptor: int, start: int) -> None:
    """Sets the disk going from an offset without waiting, and frees the pages that have reached it."""
    if not PORTABLE and hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, start, 0, os.POSIX_FADV_DONTNEED)


def memory_in_use() -> dict[int, int]:
    """The bytes that count against each cap on memory. Empty where the system does not say."""
    pages = _words(Path("/proc/self/statm"))
    columns = {resource.RLIMIT_AS: 0, resource.RLIMIT_DATA: 5} if pages else {}
    return {kind: int(pages[column]) * resource.getpagesize() for kind, column in columns.items()}


def machine_marks() -> list[str]:
    """The same for processes that can see each other. Containers may share a host's name and yet not."""
    marks = [_socket.gethostname()]
    if not PORTABLE:
        with suppress(OSError):
            marks += (
                Path("/proc/sys/kernel/random/boot_id").read_text(),
                str(Path("/proc/self/ns/pid").readlink()),
            )
    return marks


def allowed_cores() -> int:
    """Those that this process may run on. macOS has no affinity, so there it is all of them."""
    if not PORTABLE and hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cpu_quotas(root: Path) -> Iterator[int]:
    """The cores' worth of time that this process's control group allows, and each of those above it."""
    for folder in _control_groups(root):
        words = _words(folder / "cpu.max") or _words(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            yield math.ceil(int(words[0]) / int(words[1]))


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
    """Of a file that only Linux has."""
    try:
        return [] if PORTABLE else [os.fsdecode(line) for line in path.read_bytes().splitlines()]
    except OSError:
        return []
