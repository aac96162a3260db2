"""`encode_chat` with its mask, beside transformers: python -m benchmarks.chat

The accelerated tokenizer gets the model's own template, and gives no mask. Where a chat needs fitting, it
gets the fitted one, while tokenloom's time includes the fitting. The ids must be equal. Stock transformers
needs a template with `generation` blocks to give a mask, so it gets trl's edited one.
"""

import argparse
import itertools
import json
import statistics
import sys
import time

import transformers

import tokenloom
from benchmarks import chat_kinds, tables, trl_templates
from tests import shared_data
from tokenloom.chat.options import RenderOptions

ROUNDS = 7
CHATS = 10
# The zoo's folder, the stem of trl's template, and whether the folder has that template itself.
MODELS = {
    "qwen3": ("qwen3", "qwen3", True),
    "llama3": ("llama3", "llama3_1", True),
    "gemma3": ("gemma3", "gemma3", True),
    "deepseek-v3": ("deepseek-v3", "deepseekv3", True),
    "gpt-oss": ("gpt-oss", "gptoss", False),
    "qwen2.5": ("qwen3", "qwen2_5", False),
    "qwen3.6": ("qwen3", "qwen3_6", False),
}


def comparable(ours, theirs, template, source):
    """Each chat as it is and as fitted, if both sides write it. Some templates take no tools."""
    for messages, tools in itertools.islice(source, (ROUNDS + 1) * CHATS):
        try:
            options = RenderOptions(template, {"tools": tools, "documents": None}, False, False, True)
            layout = ours._core.chat.write(messages, options)
            layout.answers()
            text = theirs.apply_chat_template(messages, tools, chat_template=template, tokenize=False)
        except tokenloom.ChatError:
            continue
        except Exception:
            text = None
        given = fitted = messages, tools
        if text != layout.text:
            fitted = json.loads(json.dumps([layout.chat.messages, layout.chat.settings["tools"]]))
            try:
                text = theirs.apply_chat_template(*fitted, chat_template=template, tokenize=False)
            except Exception:
                continue
        if text == layout.text:
            yield given, fitted


def race(ours, theirs, accelerated, template, edited, source):
    """The cells of a row, or None if too few of the chats can be compared."""

    def run_ours(given, _):
        encoding = ours.encode_chat(given[0], tools=given[1], template=template)
        return encoding.ids, encoding.assistant_mask

    def run_accelerated(_, fitted):
        result = accelerated.apply_chat_template(*fitted, chat_template=template)
        return result["input_ids"], result["attention_mask"]

    def run_theirs(_, fitted):
        result = theirs.apply_chat_template(*fitted, chat_template=edited, return_assistant_tokens_mask=True)
        return result["input_ids"], result["assistant_masks"]

    chats = list(comparable(ours, theirs, template, source))
    if len(chats) < (ROUNDS + 1) * CHATS // 2:
        return None
    seconds = {run_ours: [], run_accelerated: []} | ({run_theirs: []} if edited else {})
    size = len(chats) // (ROUNDS + 1)
    for number in range(ROUNDS + 1):
        batch, results = chats[number * size : (number + 1) * size], {}
        for run in list(seconds)[:: -1 if number % 2 else 1]:
            start = time.process_time()
            results[run] = list(itertools.starmap(run, batch))
            seconds[run].append((time.process_time() - start) / size)
        assert all(any(mask) for _, mask in results[run_ours])
        assert [ids for ids, _ in results[run_ours]] == [ids for ids, _ in results[run_accelerated]]
    our_laps, *others = (laps[1:] for laps in seconds.values())
    tokens = sum(len(ids) for ids, _ in results[run_ours]) // size
    needs_fitting = any(given is not fitted for given, fitted in chats)
    cells = [
        "yes" if needs_fitting else "no",
        f"{tokens:,}",
        tables.figure(1000 * statistics.median(our_laps)),
    ]
    for laps in others:
        ratio = statistics.median(their / our for our, their in zip(our_laps, laps, strict=True))
        cells += [tables.figure(1000 * statistics.median(laps)), f"{ratio:.2f}×"]
    return cells + ["", ""] * (not edited)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"Of {', '.join(MODELS)}. Only a run of all is saved.")
    chosen = parser.parse_args().models
    transformers.logging.set_verbosity_error()
    known = trl_templates.load()
    corpus = "".join(shared_data.corpus_slice("english", count=5000, step=1))
    rows = []
    for name in chosen or MODELS:
        folder, stem, has_template = MODELS[name]
        ours, template = tokenloom.load(shared_data.zoo(folder)), None if has_template else known[stem]
        theirs, copy = (
            transformers.PreTrainedTokenizerFast.from_pretrained(shared_data.zoo(folder)) for _ in range(2)
        )
        accelerated = tokenloom.accelerate(copy)
        for kind, source in chat_kinds.kinds(corpus).items():
            edited = known[f"{stem}_training"] if kind.startswith("20 turns") else None
            if cells := race(ours, theirs, accelerated, template, edited, source):
                rows.append([name, kind, *cells])
                print(*rows[-1], file=sys.stderr)
    header = [
        "Model",
        "Chats",
        "Fitted",
        "Tokens",
        "tokenloom, ms",
        "Accelerated without a mask, ms",
        "Ratio",
    ]
    header += ["transformers with a mask, ms", "Ratio to that"]
    print(table := tables.Table(header, rows))
    if not chosen:
        tables.save("chat", {"times": table}, f"transformers {transformers.__version__}.")


if __name__ == "__main__":
    main()
