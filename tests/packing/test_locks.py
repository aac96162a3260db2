"""Runs on a file system without `flock`."""

import errno
import fcntl
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.packing.shard_files import contents
from tests.packing.test_resuming import pack_with_an_intruder
from tokenloom import PackError
from tokenloom.packing import locks


def refuse_flock(monkeypatch, code=errno.ENOSYS):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)


def left_lease(out, machine, process, age):
    (folder := out / ".packing/run.leases").mkdir(parents=True)
    (lease := folder / f"sole.{machine}.{process}.0").write_text("held")
    os.utime(lease, (time.time() - age,) * 2)


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
@pytest.mark.parametrize(
    ("first", "second"), [(None, None), (None, (0, 2)), ((0, 1), None), ((0, 1), (0, 1))]
)
def test_a_run_works_and_a_second_is_refused(pack, corpus, out, tmp_path, monkeypatch, code, first, second):
    pack(corpus, output=tmp_path / "whole")
    refuse_flock(monkeypatch, code)
    pack_with_an_intruder(pack, corpus, first, second)
    assert contents(out) == contents(tmp_path / "whole")


def test_parts_at_once(pack, corpus, out, tmp_path, monkeypatch):
    whole = pack(corpus, output=tmp_path / "whole", shard_size=3000)
    refuse_flock(monkeypatch)
    monkeypatch.setattr(locks, "_RETRY_SECONDS", 0.02)
    with ThreadPoolExecutor(6) as pool:
        assert whole in list(pool.map(lambda i: pack(corpus, shard_size=3000, part=(i, 6)), range(6)))
    assert contents(out) == contents(tmp_path / "whole")


def test_a_dead_process_holds_no_lease(pack, corpus, out, monkeypatch):
    refuse_flock(monkeypatch)
    with subprocess.Popen([sys.executable, "-Sc", ""]) as ended:
        pass
    left_lease(out, locks._machine(), ended.pid, 0)
    assert pack(corpus).counts.documents == 300


def test_another_machines_lease_holds_until_it_runs_out(pack, corpus, out, monkeypatch):
    refuse_flock(monkeypatch)
    left_lease(out, "elsewhere", 1, 60)
    with pytest.raises(PackError, match="another run is writing"):
        pack(corpus)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 30)
    assert pack(corpus).counts.documents == 300


def test_a_run_that_lost_its_lease_stops(pack, corpus, out, monkeypatch):
    def take_over(*_):
        for lease in out.glob(".packing/run.leases/*"):
            lease.unlink()

    refuse_flock(monkeypatch)
    with pytest.raises(PackError, match="taken over"):
        pack(corpus, progress=take_over)
    assert not (out / "manifest.json").exists()
