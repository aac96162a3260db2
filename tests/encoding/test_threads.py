import os

import numpy as np
import pytest

from tokenloom.encoding import threads
from tokenloom.limits import MAX_THREADS

V1 = "sys/fs/cgroup/cpu,cpuacct"
MOUNTS = f"""\
24 1 8:1 / / rw - ext4 /dev/sda1 rw
25 24 0:22 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw
26 25 0:23 / /{V1} rw - cgroup cgroup rw,cpu,cpuacct"""


def quota_in(folder, cores):
    return {f"{folder}/cpu.cfs_quota_us": f"{cores}00000", f"{folder}/cpu.cfs_period_us": "100000"}


def mounted(top, folder):
    return {"proc/self/mountinfo": f"26 25 0:23 {top} /{folder} rw - cgroup cgroup rw,cpu,cpuacct"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"sys/fs/cgroup/cpu.max": "200000 100000"}, 2),
        ("0::/", {"sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ("0::/", {"sys/fs/cgroup/cpu.max": "1000 100000"}, 1),
        ("0::/", {"sys/fs/cgroup/cpu.max": "max 100000"}, MAX_THREADS),
        (
            "0::/a/b",
            {"sys/fs/cgroup/a/cpu.max": "300000 100000", "sys/fs/cgroup/a/b/cpu.max": "800000 100000"},
            3,
        ),
        # In a container without its own namespace, the group's path is the host's and its folder is the root.
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
            {f"{V1}/cpu.cfs_quota_us": "400000", f"{V1}/cpu.cfs_period_us": "100000"},
            4,
        ),
        (
            "3:cpu,cpuacct:/",
            {f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "100000"},
            MAX_THREADS,
        ),
        (
            "3:cpu,cpuacct:/a",
            mounted("/", "sys/fs/cgroup/cpuacct,cpu") | quota_in("sys/fs/cgroup/cpuacct,cpu/a", 5),
            5,
        ),
        ("3:cpu,cpuacct:/job 1/a:b", mounted(r"/job\0401", r"my\040cpu") | quota_in("my cpu/a:b", 6), 6),
        ("3:cpu,cpuacct:/", mounted("/docker/x", "cpu") | quota_in("cpu", 7), 7),
        (None, {}, MAX_THREADS),
    ],
)
def test_the_quota_is_the_lowest_of_the_control_groups(tmp_path, groups, files, cores):
    proc = {"proc/self/cgroup": groups, "proc/self/mountinfo": MOUNTS} if groups else {}
    for name, content in (proc | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert threads.cpu_quota(tmp_path) == cores


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="this system has no CPU affinity")
def test_the_default_follows_the_affinity_as_it_changes(monkeypatch):
    monkeypatch.setattr(threads, "cpu_quota", lambda: MAX_THREADS)
    allowed = os.sched_getaffinity(0)
    assert threads.thread_count(None) == len(allowed)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert threads.thread_count(None) == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_the_quota_bounds_the_default_but_not_a_number_that_is_asked_for(monkeypatch):
    monkeypatch.setattr(threads, "cpu_quota", lambda: 1)
    assert list(map(threads.thread_count, [None, 5, np.int64(5), 10**9])) == [1, 5, 5, MAX_THREADS]
