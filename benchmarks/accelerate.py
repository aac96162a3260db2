"""An accelerated tokenizer beside the original. A run with GPT-2 and BERT writes results/accelerate."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
from importlib import resources

import numpy as np
import transformers

import tokenloom
from benchmarks import lap, memory
from benchmarks.tables import Table, save
from benchmarks.workspace import Workspace, add_location_options, progress, some_of

SAVED = ["gpt2", "bert-uncased"]
TOKENIZERS = [*SAVED, "qwen3", "mistral", "xlm-roberta"]
ROUNDS = 3
PADDED = {"padding": True, "truncation": True, "max_length": 512, "return_tensors": "np"}
WINDOWS = {"truncation": True, "max_length": 384, "stride": 128, "return_overflowing_tokens": True}


def batches(size, **options):
    def run(tokenizer, texts):
        return [tokenizer(texts[at : at + size], **options).data for at in range(0, len(texts), size)]

    return run


def decodes(size):
    def run(tokenizer, rows):
        return [
            tokenizer.decode(ids[at : at + size]) for ids in rows[:100] for at in range(0, len(ids), size)
        ]

    return run


# The shape of the texts, and what is done with them.
CASES = {
    "Documents, 1,000 a call": ("documents", batches(1000)),
    "Snippets, 1,000 a call": ("snippets", batches(1000)),
    "Documents, 32 a call, cut to 512 and padded, as arrays": ("documents", batches(32, **PADDED)),
    "Snippets, 32 a call, padded, as arrays": ("snippets", batches(32, **PADDED)),
    "Documents with offsets": ("documents", batches(1000, return_offsets_mapping=True)),
    "Snippets with offsets": ("snippets", batches(1000, return_offsets_mapping=True)),
    "Documents in windows of 384": ("documents", batches(1000, **WINDOWS)),
    "One snippet a call": ("snippets", lambda tokenizer, texts: [tokenizer(t).data for t in texts]),
    "`batch_decode` of documents": ("ids", lambda tokenizer, rows: tokenizer.batch_decode(rows)),
    "`decode` of one id": ("ids", decodes(1)),
    "`decode` of five ids": ("ids", decodes(5)),
}


def gain(original, run, inputs, clock):
    """Each round meets a new accelerated tokenizer, so our cache has seen none of the texts."""
    best, results = [float("inf")] * 2, [None, None]
    for _ in range(ROUNDS):
        accelerated = tokenloom.accelerate(original)
        for side, tokenizer in enumerate((original, accelerated)):
            tokenizer.batch_decode(tokenizer([lap.FIRST_TEXT] * 2, return_offsets_mapping=True)["input_ids"])
            gc.collect()
            gc.freeze()  # Neither side pays for the collector's visits to the other's results.
            start = clock()
            result = run(tokenizer, inputs)
            best[side] = min(best[side], clock() - start)
            results[side] = result
    if not all(map(_equal, *results)):
        sys.exit("The accelerated tokenizer gave other results.")
    return best[0] / best[1]


def cost_of_loading(folder, is_accelerated):
    """CPU time and resident memory up to a first call, in a new process that has done its imports."""
    prepare = tokenloom.accelerate if is_accelerated else lambda tokenizer: tokenizer

    def load(source):
        tokenizer = prepare(transformers.AutoTokenizer.from_pretrained(source))
        tokenizer.decode(tokenizer.encode(lap.FIRST_TEXT))
        return tokenizer

    transformers.logging.set_verbosity_error()
    load(resources.files("tokenloom") / "example")
    gc.collect()
    gc.freeze()
    start, before = time.process_time(), memory.resident()
    _kept = load(folder)
    return time.process_time() - start, memory.resident() - before


def loading_ratios(folder):
    multiprocessing.set_forkserver_preload(["transformers.models.auto.tokenization_auto", "tokenloom"])
    with multiprocessing.get_context("forkserver").Pool(1, maxtasksperchild=1) as pool:
        costs = np.array([pool.apply(cost_of_loading, (folder, side)) for side in (False, True) * ROUNDS])
    return costs[1::2].min(axis=0) / costs[::2].min(axis=0)


def _equal(expected, actual):
    if isinstance(expected, dict):
        return list(expected) == list(actual) and all(map(_equal, expected.values(), actual.values()))
    return np.array_equal(expected, actual) if isinstance(expected, np.ndarray) else expected == actual


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accelerate", description=__doc__)
    parser.add_argument("--tokenizers", **some_of(TOKENIZERS))
    parser.add_argument("--cpu-time", action="store_true", help="one core and CPU time, for a busy machine")
    add_location_options(parser)
    options = parser.parse_args()
    workspace = Workspace(options)
    method = "Elapsed time on all cores"
    if options.cpu_time:
        method = "CPU time on one core"
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    clock = time.process_time if options.cpu_time else time.perf_counter
    transformers.logging.set_verbosity_error()
    documents = lap.read(workspace.texts("english", "documents", 2.0).path)
    snippets = lap.read(workspace.texts("english", "snippets", 2.0).path)[:10_000]

    gains = {case: [] for case in CASES}
    for name in options.tokenizers:
        original = transformers.AutoTokenizer.from_pretrained(workspace.tokenizer(name).parent)
        original.pad_token = original.pad_token or original.eos_token
        inputs = {"documents": documents, "snippets": snippets, "ids": original(documents)["input_ids"]}
        for case, (shape, run) in CASES.items():
            gains[case].append(gain(original, run, inputs[shape], clock))
            progress(f"{name}, {case}: {gains[case][-1]:.1f}")

    rows = [[case, *(f"{value:.1f}×" for value in values)] for case, values in gains.items()]
    table = Table(["Call", *options.tokenizers], rows)
    costs = np.array([loading_ratios(workspace.tokenizer(name).parent) for name in options.tokenizers]).T
    rows = [
        [name, *map("{:.2f}×".format, row)] for name, row in zip(("Load time", "Memory"), costs, strict=True)
    ]
    loading = Table(["Cost over the original's", *options.tokenizers], rows)
    print(table, loading, sep="\n\n")
    if options.tokenizers[: len(SAVED)] == SAVED:
        conditions = f"{method}, transformers {transformers.__version__}."
        save("accelerate", {"ratios": table, "loading": loading}, conditions)


if __name__ == "__main__":
    main()
