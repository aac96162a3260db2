"""The per-token path beside tokenizers and fastokens. A full run writes results/streams."""

import argparse
import sys
import time
from functools import partial

import tokenizers

import tokenloom
from benchmarks import lap
from benchmarks.tables import Table, save
from benchmarks.workspace import Workspace, add_location_options, some_of

TOKENIZERS = ["gpt2", "qwen3", "mistral", "gemma3", "t5", "bert-uncased"]
STOPS = ["\nUser:", "</answer>", "\n\n\n\n", "Observation:"]
ROUNDS = 5
STEPS = 20_000


def our_steps(tok, ids):
    stream = tok.decode_stream(stop=STOPS)
    return [stream.step(id) for id in ids]


def their_steps(stream_type, tok, ids):
    stream = stream_type(skip_special_tokens=True)
    return [stream.step(tok, id) for id in ids]


def decodes(tok, rows):
    return [tok.decode(row, skip_special_tokens=True) for row in rows]


def best_times(runs):
    """The sides take turns, and must all give the same text."""
    best, texts = [float("inf")] * len(runs), set()
    for _ in range(ROUNDS):
        for side, run in enumerate(runs):
            start = time.process_time()
            parts = run()
            best[side] = min(best[side], time.process_time() - start)
            texts.add("".join(filter(None, parts)))
    if len(texts) > 1:
        sys.exit("The engines gave different texts.")
    return best


def measure(path, text, fastokens):
    ours, oracle = tokenloom.load(path), tokenizers.Tokenizer.from_file(str(path))
    ids = ours.encode(text, add_special_tokens=False).ids[:STEPS]
    runs = [
        partial(our_steps, ours, ids),
        partial(their_steps, tokenizers.decoders.DecodeStream, oracle, ids),
    ]
    try:
        rival = fastokens.Tokenizer.from_file(str(path))
    except ValueError:
        pass
    else:
        runs.append(partial(their_steps, fastokens.DecodeStream, rival, ids))
    own, *others = best_times(runs)
    row = [f"{own / len(ids) * 1e9:.0f}", *(f"{other / own:.1f}×" for other in others), "refuses"][:3]
    for size in (1, 5):
        rows = [ids[at : at + size] for at in range(0, len(ids), size)]
        own, other = best_times([partial(decodes, tok, rows) for tok in (ours, oracle)])
        row.append(f"{other / own:.1f}×")
    starts = best_times([partial(start_streams, ours, prompt) for prompt in (ids[-100:], ids * 10)])
    return [*row, "{:.0f}, {:.0f}".format(*(seconds * 1e3 for seconds in starts))]


def start_streams(tok, prompt):
    return [tok.decode_stream(prompt=prompt, stop=STOPS).step(prompt[-1]) for _ in range(1000)]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.streams", description=__doc__)
    parser.add_argument("--tokenizers", **some_of(TOKENIZERS))
    add_location_options(parser)
    options = parser.parse_args()
    workspace = Workspace(options)
    sys.path += map(str, workspace.python("fastokens").parents[1].glob("lib/*/site-packages"))
    from fastokens import _native as fastokens

    text = " ".join(lap.read(workspace.texts("english", "documents", 2.0).path))[: 10 * STEPS]
    for stop in STOPS:
        text = text.replace(stop, " ")
    header = [
        "Tokenizer",
        "Step, ns",
        "Against tokenizers",
        "Against fastokens",
        "`decode` of 1 id",
        "Of 5 ids",
    ]
    header.append("Start from 100 and 200,000 ids, µs")
    rows = [[name, *measure(workspace.tokenizer(name), text, fastokens)] for name in options.tokenizers]
    table = Table(header, rows)
    print(table)
    if options.tokenizers == TOKENIZERS:
        save(
            "streams", {"ratios": table}, f"CPU time, best of {ROUNDS}, tokenizers {tokenizers.__version__}."
        )


if __name__ == "__main__":
    main()
