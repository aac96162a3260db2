"""Locks among processes and machines: by `flock`, or by leases on a file system that has none.

A lease is a file of its holder's own. A process first makes one and then looks for others, so of two that
conflict at least one sees the other. It is empty while it is only wanted, and a thread keeps its time fresh.
"""

import contextlib
import errno
import fcntl
import hashlib
import os
import random
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from tokenloom import system
from tokenloom.errors import PackError

LEASE_SECONDS = 120
_RENEWAL_SECONDS = 5.0
_RETRY_SECONDS = 0.2
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)


class Locks:
    """Those of one run, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._leases: list[Path] = []
        self.uses_leases = False

    @contextlib.contextmanager
    def lock(self, name: str, shared: bool, wait: bool) -> Iterator[bool]:
        """Gives whether it was free."""
        with contextlib.ExitStack() as stack:
            file = stack.enter_context((self._folder / f"{name}.lock").open("a+b"))
            try:
                fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB * (not wait))
                is_free = True
            except BlockingIOError:
                is_free = False
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                self.uses_leases = True
                is_free = stack.enter_context(self._lease(name, shared, wait))
            yield is_free

    def check_held(self) -> None:
        """A process that stood still for too long may have lost a lease."""
        if any(not lease.exists() and lease in self._leases for lease in self._leases[:]):
            raise PackError("another run has taken over, while this one stood still.").at(
                str(self._folder.parent)
            )

    @contextlib.contextmanager
    def _lease(self, name: str, shared: bool, wait: bool) -> Iterator[bool]:
        folder = self._folder / f"{name}.leases"
        folder.mkdir(exist_ok=True)
        own = folder / f"{'shared' if shared else 'sole'}.{_machine()}.{os.getpid()}.{os.urandom(8).hex()}"
        try:
            while conflicts := _announce(own, shared):
                own.unlink()
                if any(conflicts) and not wait:
                    break
                time.sleep(random.SystemRandom().uniform(0, _RETRY_SECONDS * len(conflicts)))
            if conflicts:
                yield False
                return
            with own.open("r+b") as file:
                file.write(b"held")
            self._leases.append(own)
            with _renewed(own):
                yield True
        finally:
            if own in self._leases:
                self._leases.remove(own)
            own.unlink(missing_ok=True)


def _announce(own: Path, shared: bool) -> list[bool]:
    """For each live lease that conflicts with this one, whether it is held. Dead ones are deleted."""
    own.touch()
    now, conflicts = own.stat().st_mtime, []  # The file system's clock is the one that all machines share.
    for other in own.parent.glob("sole.*" if shared else "s*.*"):
        if other == own:
            continue
        # Opening makes NFS ask its server, where `stat` may answer from a cache.
        with contextlib.suppress(FileNotFoundError), other.open("rb") as file:
            status = os.fstat(file.fileno())
            if now - status.st_mtime > LEASE_SECONDS or _has_ended(other):
                other.unlink()
            else:
                conflicts.append(status.st_size > 0)
    return conflicts


def _has_ended(lease: Path) -> bool:
    """Whether its process is known to be gone, which only its own machine can tell."""
    _, machine, process, *_ = lease.name.split(".")
    try:
        if machine == _machine():
            os.kill(int(process), 0)
    except OSError as error:
        return error.errno == errno.ESRCH
    return False


def _machine() -> str:
    return hashlib.sha256(ascii(system.machine_marks()).encode()).hexdigest()[:16]


@contextlib.contextmanager
def _renewed(lease: Path) -> Iterator[None]:
    released = threading.Event()

    def renew() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(lease)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        released.set()
