import os

import numpy as np
import pytest

from tokenloom.encoding import threads
from tokenloom.limits import MAX_THREADS

V1 = "sys/fs/cgroup/cpu,cpuacct"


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
        (None, {}, MAX_THREADS),
    ],
)
def test_the_quota_is_the_lowest_of_the_control_groups(tmp_path, groups, files, cores):
    for name, content in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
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
