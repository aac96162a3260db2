"""What the generated pages of the manual have in common."""

import os
import platform
import re
from pathlib import Path

from benchmarks.workspace import ROOT

DOCS = ROOT / "docs"


def table(header, rows):
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def figure(value):
    """Three digits, which is more than the noise leaves."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{processor[1] if processor else 'Unknown processor'} ({platform.machine()}), "
        f"{len(os.sched_getaffinity(0))} cores, {gigabytes:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )
