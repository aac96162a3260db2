"""Instructions per byte of the NEON and portable back ends, counted under emulation. They are not times."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks import tables
from benchmarks.workspace import ROOT, Workspace, add_location_options

TOKENIZERS = ("gpt2", "t5", "bert-uncased")
CORPORA = ("english", "code", "cjk")
MEGABYTES = 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_location_options(parser)
    workspace = Workspace(parser.parse_args())
    texts = {corpus: workspace.texts(corpus, "documents", MEGABYTES) for corpus in CORPORA}
    job = {
        "tokenizers": {name: str(workspace.tokenizer(name)) for name in TOKENIZERS},
        "corpora": {corpus: str(each.path) for corpus, each in texts.items()},
    }
    with tempfile.TemporaryDirectory() as folder:
        plugin, source = Path(folder, "count.so"), Path(__file__).with_name("count_instructions.c")
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", "-o", plugin, source], check=True)
        command = [ROOT / "tools/arm.sh", "-m", "benchmarks.neon_lap", json.dumps(job)]
        lines = subprocess.check_output(command, env=os.environ | {"QEMU_PLUGIN": str(plugin)}, text=True)
    rows = []
    for name, corpus, neon, portable in map(json.loads, lines.splitlines()):
        size = texts[corpus].size
        rows.append([name, corpus, *map(tables.figure, (neon / size, portable / size, neon / portable))])
    table = tables.Table(["tokenizer", "corpus", "neon", "portable", "ratio"], rows)
    print(table)
    conditions = (
        f"Emulated aarch64. Instructions per byte of encode_batch on {MEGABYTES} MB, one thread, empty cache."
    )
    tables.save("neon", {"instructions": table}, conditions)


if __name__ == "__main__":
    main()
