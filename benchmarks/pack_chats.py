"""`pack --chat` beside the preparation of trl's SFTTrainer: python -m benchmarks.pack_chats

Each has its tokenizer loaded, and turns a JSONL file into packed rows with labels, on disk. `pack`'s time
includes the start of its workers. The packed chats must have equal ids. `make trl` installs trl.
"""

import argparse
import io
import json
import os
import random
import sys
import tempfile
import time
from itertools import accumulate, pairwise, product
from pathlib import Path

import datasets
import numpy as np
import transformers
import trl
from pyarrow import parquet

import tokenloom
from benchmarks import tables
from tests import shared_data

ROW_LENGTH = 4096
LAPS = 3
# The characters of a question and of an answer, and the most exchanges in a chat.
SIZES = {"long": ((40, 600), (400, 2400), 4), "short": ((40, 300), (100, 900), 1)}


class TimedTrainer(trl.SFTTrainer):
    def _prepare_dataset(self, *arguments, **options):
        start = time.perf_counter()
        prepared = super()._prepare_dataset(*arguments, **options)
        self.seconds = time.perf_counter() - start
        return prepared


def write_chats(path, size, megabytes):
    """No text comes twice, so no cache knows one."""
    documents = (text for name in ("english", "code") for text in shared_data.corpus_slice(name, 10**6, 1))
    text, chance = io.StringIO("".join(documents)), random.Random(0)
    question, answer, most = SIZES[size]
    count = 0
    with path.open("w", encoding="utf-8") as file:
        while text.tell() < megabytes * 1e6:
            turns = [("user", question), ("assistant", answer)] * chance.randint(1, most)
            chat = [
                {"role": role, "content": text.read(chance.randint(*chars)).strip()} for role, chars in turns
            ]
            if not chat[-1]["content"]:
                break
            file.write(json.dumps({"messages": chat}) + "\n")
            count += 1
    return count


def run_ours(folder, path, scratch, processes):
    tokenizer = tokenloom.load(folder)
    start = time.perf_counter()
    options = {"format": "parquet", "chat": True, "row_length": ROW_LENGTH, "too_long": "truncate"}
    tokenloom.pack(tokenizer, path, output=scratch / "rows", threads=processes, skip_bad=True, **options)
    seconds = time.perf_counter() - start
    return seconds, parquet.read_table(list((scratch / "rows").glob("*.parquet")))


def run_theirs(folder, path, scratch, processes):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    shape = {"hidden_size": 4, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=len(tokenizer), **shape))
    settings = trl.SFTConfig(
        scratch / "model",
        assistant_only_loss=True,
        packing=True,
        max_length=ROW_LENGTH,
        dataset_num_proc=processes if processes > 1 else None,
        use_cpu=True,
        bf16=False,
        report_to="none",
    )
    start = time.perf_counter()
    chats = datasets.Dataset.from_json(str(path), cache_dir=scratch / "cache")
    reading = time.perf_counter() - start
    trainer = TimedTrainer(model, settings, train_dataset=chats, processing_class=tokenizer)
    return reading + trainer.seconds, trainer.train_dataset.data.table


def chats_of(table):
    ids, lengths = (table[name].combine_chunks().flatten() for name in ("input_ids", "seq_lengths"))
    ids = ids.to_numpy().astype(np.int32)
    return sorted(
        ids[start:stop].tobytes() for start, stop in pairwise([0, *accumulate(lengths.to_pylist())])
    )


def race(model, size, megabytes, processes):
    with tempfile.TemporaryDirectory() as name:
        count = write_chats(path := Path(name, "chats.jsonl"), size, megabytes)
        laps = []
        for lap in range(LAPS):
            (ours, our_rows), (theirs, their_rows) = (
                run(shared_data.zoo(model), path, Path(name, str(lap)), processes)
                for run in (run_ours, run_theirs)
            )
            if (chats := chats_of(our_rows)) != chats_of(their_rows):
                sys.exit(f"The ids differ for {model} on {size} chats.")
            laps.append((theirs / ours, ours, theirs))
    ratios = [ratio for ratio, _, _ in sorted(laps)]
    ratio, ours, theirs = sorted(laps)[LAPS // 2]
    tokens = sum(map(len, chats)) // 4
    fills = (f"{tokens / (len(rows) * ROW_LENGTH):.1%}" for rows in (our_rows, their_rows))
    times = map(tables.figure, (ours, theirs))
    shown = f"{ratio:.1f}×", f"{ratios[0]:.1f} to {ratios[-1]:.1f}"
    return [model, size, f"{count:,}", f"{tokens:,}", str(processes), *times, *shown, *fills]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="llama3", help="folders of the zoo, between commas")
    parser.add_argument("--sizes", default=",".join(SIZES))
    parser.add_argument("--megabytes", type=float, default=20)
    parser.add_argument("--processes", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    datasets.disable_progress_bars()
    rows = []
    for model, size in product(options.models.split(","), options.sizes.split(",")):
        rows.append(race(model, size, options.megabytes, options.processes))
        print(*rows[-1], file=sys.stderr)
    header = ["Model", "Chats", "Count", "Tokens", "Processes", "tokenloom, s", "trl, s", "Ratio", "Range"]
    print(table := tables.Table([*header, "tokenloom's rows full", "trl's rows full"], rows))
    versions = ", ".join(f"{each.__name__} {each.__version__}" for each in (trl, transformers, datasets))
    tables.save("pack_chats", {"times": table}, f"{versions}. The median of {LAPS} paired laps.")


if __name__ == "__main__":
    main()
