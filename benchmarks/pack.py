"""`tokenloom pack` against datatrove and against `encode_batch`, and its memory. Writes results/pack.

python -m benchmarks.pack
"""

import argparse
import filecmp
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import pack_inputs
from benchmarks.pack_inputs import CORES, TEXTS, TIMES
from benchmarks.tables import Table, figure, save
from benchmarks.workspace import ROOT, Workspace, add_location_options, progress, some_of

DATATROVE = "datatrove[io]==0.10.1", "tokenizers==0.23.3", "orjson", "regex"
TOKENIZERS = {"gpt2": "<|endoftext|>", "llama3": "<|end_of_text|>"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_location_options(parser)
    parser.add_argument("--tokenizers", **some_of(TOKENIZERS))
    parser.add_argument("--texts", **some_of(TEXTS))
    parser.add_argument("--megabytes", type=int, default=200, help="of the small input, as JSONL")
    parser.add_argument("--laps", type=int, default=5)
    parser.add_argument(
        "--datatrove", type=Path, help="a Python that has datatrove; by default one is set up"
    )
    options = parser.parse_args()
    workspace = Workspace(options)
    python = (
        options.datatrove or workspace.cached("datatrove", (DATATROVE, sys.version), install) / "bin/python"
    )
    rivals, speeds, memories = tables = [], [], []
    for texts in options.texts:
        with tempfile.TemporaryDirectory(dir=workspace.cache) as scratch:
            for rows in measure(workspace, Path(scratch), python, texts, options):
                for table, row in zip(tables, rows, strict=True):
                    table.extend([row] if row else [])
    small, large = (f"{options.megabytes * count:,} MB" for count in TIMES.values())
    case = ["Text", "Tokenizer", "Input"]
    found = {
        "datatrove": Table([*case, "datatrove, MB/s", "pack, MB/s", "Ratio", "In CPU time"], rivals),
        "encode_batch": Table([*case, "encode_batch, MB/s", "pack, MB/s", "Share", "In CPU time"], speeds),
        "memory": Table([*case, f"Peak MB on {small}", f"Peak MB on {large}", "Growth"], memories),
    }
    print(*found.values(), sep="\n\n")
    sizes = f"datatrove.csv is on {small}, encode_batch.csv on {large}."
    save("pack", found, f"Laps: {options.laps}. Load average at the end: {os.getloadavg()[1]:.1f}.\n{sizes}")


def install(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/python", "-m", "pip", "install", "-q", *DATATROVE], check=True)


def measure(workspace, scratch, python, texts, options):
    """Gives a row of each table for each case. datatrove takes minutes, so it gets one text only."""
    text_bytes = pack_inputs.write(TEXTS[texts](workspace, options.megabytes * 1e6), scratch)

    def run(executable, task, size, output):
        shutil.rmtree(scratch / output, ignore_errors=True)
        job = {"task": task, "tokenizer": workspace.tokenizer(name), "separator": TOKENIZERS[name]}
        job |= {"inputs": scratch / f"{kind}-{size}", "output": scratch / output, "calls": TIMES[size]}
        return lap(executable, job | {"texts": scratch / f"parquet-{size}", "cores": CORES})

    def row(size, theirs, ours, shown):
        wall, cpu = (
            [statistics.median(lap[key] for lap in laps) for laps in (theirs, ours)]
            for key in ("wall", "cpu")
        )
        rates = (figure(text_bytes[size] / 1e6 / seconds) for seconds in wall)
        return [texts, name, label, *rates, shown(wall[0] / wall[1]), shown(cpu[0] / cpu[1])]

    for name in options.tokenizers:
        for kind, label in (("jsonl", "JSONL"), ("parquet", "Parquet")):
            progress(f"{texts}, {name}, {kind}")
            small = [run(sys.executable, "pack", "small", "ours") for _ in range(options.laps)]
            rival = None
            if texts == options.texts[0]:
                theirs = run(python, "datatrove", "small", "theirs")
                check_same_ids(scratch)
                rival = row("small", [theirs], small, lambda ratio: f"{ratio:.1f}×")
            bare, large = [], []
            for _ in range(options.laps):
                bare.append(run(sys.executable, "encode_batch", "large", "ours"))
                large.append(run(sys.executable, "pack", "large", "ours"))
            speed = row("large", bare, large, lambda ratio: f"{ratio:.0%}")
            peaks = [statistics.median(lap["peak"] for lap in each) / 1e6 for each in (small, large)]
            memory = [texts, name, label, *map(figure, peaks), f"{peaks[1] / peaks[0] - 1:+.0%}"]
            progress(f"{rival}\n{speed}\n{memory}")
            yield rival, speed, memory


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
