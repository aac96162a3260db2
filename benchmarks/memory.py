"""The memory of this process, in bytes, as Linux reports it."""

import re
from pathlib import Path


def _status(name):
    return int(re.search(rf"{name}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024


def resident():
    return _status("VmRSS")


def peak():
    return _status("VmHWM")


def reset_peak():
    Path("/proc/self/clear_refs").write_text("5")
