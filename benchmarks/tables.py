"""Tables of results: printed for a terminal, and kept as CSV in benchmarks/results."""

import csv
import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

RESULTS = Path(__file__).with_name("results")


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]

    def __str__(self):
        """Markdown that also lines up in a terminal."""
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = [self.header, ["-" * width for width in widths], *self.rows]
        return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def save(benchmark, tables, conditions):
    """Writes results/BENCHMARK: a file for each named table, and what they were measured on."""
    folder = RESULTS / benchmark
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([table.header, *table.rows])
    (folder / "conditions.txt").write_text(f"{machine()}\n{conditions}\n", encoding="utf-8")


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
