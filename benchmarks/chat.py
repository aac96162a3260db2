"""`encode_chat` with its mask, beside transformers: python -m benchmarks.chat

transformers needs a template with `generation` blocks to give a mask, so it gets trl's edited one. tokenloom
gets the model's own. Its ids must be those that transformers gives with that one. The accelerated
tokenizer also gets the model's own, and gives no mask.
"""

import argparse
import io
import itertools
import statistics
import sys
import time

import transformers

import tokenloom
from benchmarks import tables, trl_templates
from tests import shared_data

TURNS = 20
ROUNDS = 7
CHATS = 8
MESSAGE_CHARS = (60, 400, 2000)
# The zoo's folder, and the stem of trl's template.
MODELS = {"qwen3": "qwen3", "llama3": "llama3_1", "gemma3": "gemma3", "deepseek-v3": "deepseekv3"}


def chats(text, length):
    """Takes its messages from a stream of text, so that none comes twice and no cache knows one."""
    while True:
        roles = ("user", "assistant") * (TURNS // 2)
        yield [{"role": role, "content": text.read(length).strip()} for role in roles]


def race(ours, theirs, accelerated, edited, source):
    def run_ours(chat):
        encoding = ours.encode_chat(chat)
        return encoding.ids, encoding.assistant_mask

    def run_theirs(chat):
        result = theirs.apply_chat_template(chat, chat_template=edited, return_assistant_tokens_mask=True)
        return result["input_ids"], result["assistant_masks"]

    def run_accelerated(chat):
        result = accelerated.apply_chat_template(chat)
        return result["input_ids"], result["attention_mask"]

    seconds = {run_ours: [], run_theirs: [], run_accelerated: []}
    for _ in range(ROUNDS + 1):
        batch = list(itertools.islice(source, CHATS))
        for run, laps in seconds.items():
            start = time.process_time()
            results = list(map(run, batch))
            laps.append((time.process_time() - start) / CHATS)
            assert all(any(mask) for _, mask in results)
        assert run_ours(batch[0])[0] == theirs.apply_chat_template(batch[0])["input_ids"]
    our_laps, *others = (laps[1:] for laps in seconds.values())
    cells = [f"{len(results[0][0]):,}", tables.figure(1000 * statistics.median(our_laps))]
    for laps in others:
        ratio = statistics.median(their / our for our, their in zip(our_laps, laps, strict=True))
        cells += [tables.figure(1000 * statistics.median(laps)), f"{ratio:.1f}×"]
    return cells


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    transformers.logging.set_verbosity_error()
    edited = trl_templates.load()
    corpus = "".join(shared_data.corpus_slice("english", count=4000, step=1))
    if len(corpus) < (ROUNDS + 1) * CHATS * TURNS * sum(MESSAGE_CHARS):
        raise SystemExit("The corpus is too short.")
    rows = []
    for name, stem in MODELS.items():
        ours, text = tokenloom.load(shared_data.zoo(name)), io.StringIO(corpus)
        theirs = transformers.PreTrainedTokenizerFast.from_pretrained(shared_data.zoo(name))
        copy = transformers.PreTrainedTokenizerFast.from_pretrained(shared_data.zoo(name))
        accelerated = tokenloom.accelerate(copy)
        for length in MESSAGE_CHARS:
            figures = race(ours, theirs, accelerated, edited[f"{stem}_training"], chats(text, length))
            rows.append([name, f"{length:,}", *figures])
            print(*rows[-1], file=sys.stderr)
    header = ["Model", "Characters a message", "Tokens", "tokenloom, ms", "transformers, ms", "Ratio"]
    header += ["Accelerated without a mask, ms", "Ratio to that"]
    print(table := tables.Table(header, rows))
    tables.save("chat", {"times": table}, f"transformers {transformers.__version__}.")


if __name__ == "__main__":
    main()
