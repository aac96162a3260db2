"""`Batch.offsets` beside ids alone, and `chunks` beside semchunk. A full run writes results/offsets."""

import argparse
import statistics

from benchmarks.engines import OURS
from benchmarks.tables import Table, figure, save
from benchmarks.workspace import Workspace, add_location_options, progress, some_of

TOKENIZERS = ["llama3", "qwen3", "bert-uncased", "mistral", "xlm-roberta", "t5"]
SEMCHUNK = "semchunk==4.1.1"
LAPS = 3
# A title, the megabytes of text, and our task and the rival's in offsets_lap.py.
ROWS = {
    "offsets": ("Ids with `batch.offsets`, against ids alone", 8, "with_offsets", "ids_alone"),
    "chunks": ("`chunks` of 512, against semchunk with `count`", 4, "chunks", "semchunk"),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.offsets", description=__doc__)
    subset = [
        parser.add_argument("--rows", **some_of(ROWS)),
        parser.add_argument("--tokenizers", **some_of(TOKENIZERS)),
        parser.add_argument("--corpus-name", default="english"),
        parser.add_argument("--laps", type=int, default=LAPS),
    ]
    add_location_options(parser)
    options = parser.parse_args()
    workspace, rows = Workspace(options), []
    (rival_packages,) = workspace.python("semchunk", SEMCHUNK).parents[1].glob("lib/*/site-packages")
    for title, megabytes, *tasks in map(ROWS.get, options.rows):
        texts = workspace.texts(options.corpus_name, "documents", megabytes)
        for name in options.tokenizers:
            job = {"tokenizer": workspace.tokenizer(name), "texts": texts.path, "packages": rival_packages}
            laps = [
                [workspace.run_lap("offsets_lap", OURS, 1, task=task, **job)["cost"] for task in tasks]
                for _ in range(options.laps)
            ]
            speeds = (figure(texts.size / 1e6 / statistics.median(side)) for side in zip(*laps, strict=True))
            ratios = [rival / ours for ours, rival in laps]
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            rows.append([title, name, *speeds, f"{statistics.median(ratios):.2f}", spread])
            progress(" ".join(rows[-1][1:]))
    table = Table(["Case", "Tokenizer", "MB/s", "Rival", "Ratio", "Range"], rows)
    print(table)
    if all(getattr(options, option.dest) == option.default for option in subset):
        save("offsets", {"ratios": table}, f"CPU time of {LAPS} paired cold laps on one core, {SEMCHUNK}.")


if __name__ == "__main__":
    main()
