"""One measurement of `benchmarks.pack`, in a process of its own."""

import contextlib
import json
import os
import sys
import time

from benchmarks import memory


def pack(tokenizer, separator, inputs, output, **_):
    from tokenloom.cli.app import main

    sys.argv[1:] = "pack", tokenizer, inputs, "--format", "datatrove", "-o", output, "--separator", separator
    sys.argv.append("--no-special-tokens")  # So that the ids are datatrove's.
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
    return {"peak": memory.peak()}


def encode_batch(tokenizer, texts, calls, **_):
    """Only the calls are timed. The texts are in memory as UTF-8, which is the quickest way to pass them."""
    from pyarrow import parquet

    import tokenloom

    column, loaded = parquet.read_table(texts)["text"], tokenloom.load(tokenizer)
    step = -(-len(column) // calls)
    wall, cpu = time.perf_counter(), time.process_time()
    for start in range(0, len(column), step):
        loaded.encode_batch(column.slice(start, step), add_special_tokens=False, split_special_tokens=True)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def datatrove(tokenizer, separator, inputs, output, cores, **_):
    """A process for each core, as datatrove is meant to run, and no shuffling."""
    os.environ |= {"TOKENIZERS_PARALLELISM": "false", "LOGURU_LEVEL": "ERROR", "HF_HUB_OFFLINE": "1"}
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline.readers import JsonlReader, ParquetReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    reader = JsonlReader if os.listdir(inputs)[0].endswith(".jsonl") else ParquetReader  # noqa: PTH208
    step = DocumentTokenizer(output, tokenizer, eos_token=separator, shuffle_documents=False)
    # Forked workers are this process's own children, so their CPU time counts towards it.
    executor = LocalPipelineExecutor(
        [reader(inputs), step], tasks=cores, logging_dir=f"{output}/logs", start_method="fork"
    )
    with open(os.devnull, "w") as nowhere, contextlib.redirect_stderr(nowhere):  # noqa: PTH123
        executor.run()
    return {}


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    print(json.dumps(globals()[job.pop("task")](**job)))
