"""Appends to a file past the system's cache, which takes a third of the CPU time and pushes nothing out."""

import fcntl
import mmap
import os

import numpy as np

_ALIGNMENT = 4096
_STAGE_BYTES = 4 << 20


def is_worth_it(descriptor: int) -> bool:
    """Only on a disk of this machine, since each write waits. Other file systems have no device number."""
    return hasattr(os, "O_DIRECT") and os.major(os.fstat(descriptor).st_dev) != 0


class Appender:
    """Such writes take whole blocks from aligned memory, so data gathers in a stage first."""

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor = descriptor
        self._stage = np.frombuffer(mmap.mmap(-1, _STAGE_BYTES, flags=mmap.MAP_PRIVATE), np.uint8)
        self._offset = size - size % _ALIGNMENT
        self._staged = os.preadv(descriptor, [self._stage[: size % _ALIGNMENT].data], self._offset)

    def append(self, data: memoryview) -> None:
        rest = np.frombuffer(data, np.uint8)
        while len(rest):
            part, rest = np.split(rest, [len(self._stage) - self._staged])
            self._stage[self._staged : self._staged + len(part)] = part
            self._staged += len(part)
            if self._staged == len(self._stage):
                self.flush()

    def flush(self) -> None:
        """An incomplete last block goes through the cache, and stays staged to be written again."""
        whole = self._staged - self._staged % _ALIGNMENT
        done = self._write_directly(whole) if whole else 0
        while done < self._staged:
            done += os.pwrite(self._descriptor, self._stage[done : self._staged].data, self._offset + done)
        self._stage[: self._staged - whole] = self._stage[whole : self._staged]
        self._offset += whole
        self._staged -= whole

    def _write_directly(self, size: int) -> int:
        """After a refusal the ordinary write does it, or meets the real trouble, such as a full disk."""
        flags = fcntl.fcntl(self._descriptor, fcntl.F_GETFL)
        try:
            fcntl.fcntl(self._descriptor, fcntl.F_SETFL, flags | os.O_DIRECT)
            return os.pwrite(self._descriptor, self._stage[:size].data, self._offset)
        except OSError:
            return 0
        finally:
            fcntl.fcntl(self._descriptor, fcntl.F_SETFL, flags)
