"""`tokenloom pack` against datatrove and against `encode_batch`, and its memory. Rewrites docs/pack.md.

python -m benchmarks.pack
"""

import argparse
import filecmp
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.json
import zstandard
from pyarrow import parquet

from benchmarks import pages
from benchmarks.workspace import ROOT, Workspace, add_location_options, progress, some_of

DATATROVE = "datatrove[io]==0.10.1", "tokenizers==0.23.3", "orjson", "regex"
TOKENIZERS = {"gpt2": "<|endoftext|>", "llama3": "<|end_of_text|>"}
CORES = len(os.sched_getaffinity(0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_location_options(parser)
    parser.add_argument("--tokenizers", **some_of(TOKENIZERS))
    parser.add_argument("--laps", type=int, default=3)
    parser.add_argument(
        "--datatrove", type=Path, help="a Python that has datatrove; by default one is set up"
    )
    options = parser.parse_args()
    workspace = Workspace(options)
    python = (
        options.datatrove or workspace.cached("datatrove", (DATATROVE, sys.version), install) / "bin/python"
    )
    with tempfile.TemporaryDirectory(dir=workspace.cache) as scratch:
        rivals, speeds, memories = measure(workspace, Path(scratch), python, options.tokenizers, options.laps)
    text = "\n\n".join(
        (
            f"Measured on: {pages.machine()}.",
            pages.table(
                ["Tokenizer", "Input", "datatrove, MB/s", "`pack`, MB/s", "Ratio", "In CPU time"], rivals
            ),
            pages.table(
                ["Tokenizer", "Input", "`encode_batch`, MB/s", "`pack`, MB/s", "Share", "In CPU time"], speeds
            ),
            pages.table(["Tokenizer", "Input", "Peak on 0.2 GB, MB", "Peak on 2 GB, MB", "Growth"], memories),
        )
    )
    page = pages.DOCS / "pack.md"
    between = r"(?s)(?<=<!-- benchmark -->\n).*(?=<!-- end of benchmark -->)"
    page.write_text(re.sub(between, lambda _: text + "\n", page.read_text()))
    print(text)


def install(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *DATATROVE], check=True)


def measure(workspace, scratch, python, names, laps):
    text_bytes, copies = write_inputs(workspace, scratch)
    rivals, speeds, memories = [], [], []

    def run(executable, task, size, output):
        shutil.rmtree(scratch / output, ignore_errors=True)
        job = {"task": task, "tokenizer": workspace.tokenizer(name), "separator": TOKENIZERS[name]}
        job |= {"inputs": scratch / f"{kind}-{size}", "output": scratch / output, "copies": copies[size]}
        return lap(executable, job | {"texts": scratch / "once.parquet", "cores": CORES})

    def row(size, theirs, ours, shown):
        wall, cpu = (
            [statistics.median(lap[key] for lap in laps) for laps in (theirs, ours)]
            for key in ("wall", "cpu")
        )
        rates = (pages.figure(text_bytes * copies[size] / 1e6 / seconds) for seconds in wall)
        return [name, label, *rates, shown(wall[0] / wall[1]), shown(cpu[0] / cpu[1])]

    for name in names:
        for kind, label in (("jsonl", "JSONL"), ("parquet", "Parquet")):
            progress(f"{name}, {kind}")
            theirs = run(python, "datatrove", "small", "theirs")
            small = [run(sys.executable, "pack", "small", "ours") for _ in range(laps)]
            check_same_ids(scratch)
            rivals.append(row("small", [theirs], small, lambda ratio: f"{ratio:.1f}×"))
            bare, large = [], []
            for _ in range(laps):
                bare.append(run(sys.executable, "encode_batch", "large", "ours"))
                large.append(run(sys.executable, "pack", "large", "ours"))
            speeds.append(row("large", bare, large, lambda ratio: f"{ratio:.0%}"))
            peaks = [statistics.median(lap["peak"] for lap in each) / 1e6 for each in (small, large)]
            memories.append([name, label, *map(pages.figure, peaks), f"{peaks[1] / peaks[0] - 1:+.0%}"])
            progress(f"{rivals[-1]}\n{speeds[-1]}\n{memories[-1]}")
    return rivals, speeds, memories


def write_inputs(workspace, scratch):
    """The corpora, repeated to about 0.2 and 2 GB, in a file for each core: datatrove splits no file."""
    data = b"".join(zstandard.open(path).read() for path in sorted(workspace.corpus.glob("*.jsonl.zst")))
    table = pyarrow.json.read_json(pyarrow.BufferReader(data), pyarrow.json.ReadOptions(block_size=1 << 26))
    parquet.write_table(table, scratch / "once.parquet")
    copies = {"small": round(2e8 / len(data)), "large": round(2e9 / len(data))}
    for size, count in copies.items():
        for kind in ("jsonl", "parquet"):
            (scratch / f"{kind}-{size}").mkdir()
        for file in range(min(CORES, count)):
            repeats = range(file, count, CORES)
            with (scratch / f"jsonl-{size}/{file:04}.jsonl").open("wb") as lines:
                lines.writelines(data for _ in repeats)
            whole = pyarrow.concat_tables(table for _ in repeats)
            parquet.write_table(whole, scratch / f"parquet-{size}/{file:04}.parquet", row_group_size=1000)
    os.sync()
    return sum(len(text.encode()) for text in table["text"].to_pylist()), copies


def lap(python, job):
    """A whole process, unless it reports the times of a part."""
    start = time.perf_counter()
    command = [python, "-m", "benchmarks.pack_lap", json.dumps(job, default=str)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        report = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job['task']} failed.")
    whole = {"wall": time.perf_counter() - start, "cpu": usage.ru_utime + usage.ru_stime}
    return whole | json.loads(report.splitlines()[-1])


def check_same_ids(scratch):
    for side in ("theirs", "ours"):
        with (scratch / f"{side}.ids").open("wb") as joined:
            joined.writelines(path.read_bytes() for path in sorted((scratch / side).glob("*.ds")))
    if not filecmp.cmp(scratch / "theirs.ids", scratch / "ours.ids", shallow=False):
        sys.exit("datatrove and tokenloom wrote different ids.")
    filecmp.clear_cache()


if __name__ == "__main__":
    main()
