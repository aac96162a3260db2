"""Writes docs/chat-templates.md: python -m benchmarks.chat_templates

Runs the chats of tests/chat/conversations.py through every template of the zoo beside transformers, and
compares the masks with those of trl's edited templates.
"""

import argparse
import collections
import itertools

import transformers

import tokenloom
from benchmarks import pages, trl_templates
from tests.chat import survey
from tests.chat.conversations import CHATS, SPEAKER, SPECIAL_TOKENS

PAGE = """# Results for chat templates

`python -m benchmarks.chat_templates` writes this page. [Chats](chat.md) explains the mask.

## The zoo's templates

Each template gets {chats} model-written chats: system messages, list content, reasoning, tools, calls and results,
documents, prompts and odd orders of turns. The vocabulary is the example's, with the template's markers added as
special tokens. A chat counts as *equal* if the text and the ids are those of transformers {version}, and a special token
planted in each of its texts stays text. It counts as *masked* if the mask has every text of the assistant that the template
writes, and no other.

| | |
|---|---|
| Templates | {templates} |
| Templates that render a chat | {rendering} |
| Of those, with a mask for every chat that they render | {always} ({share:.1%}) |
| Chats that transformers renders | {rendered:,} |
| Of those, equal | {equal:,} |
| Of those, masked | {masked:,} |

A *refused* chat is one that transformers refuses too. The last column has the first reason.

{table}

## Beside trl's edited templates

[trl](https://github.com/huggingface/trl) {trl} ships {pairs} templates together with an edit that adds `generation` blocks. Where
both give the same text for a chat, tokenloom's mask from the unedited one is compared, token by token, with
transformers' mask from the edited one.

{counts}

These are the other differences. They have three causes.

- A template that has `generation` blocks of its own is taken at its word, also where they hold the header.
- What a message itself holds is always in our mask: its reasoning, or a `<think>` in its content. trl leaves that out
  where the generation prompt would have filled it in.
- Nemotron's prompt opens `<think>`, so our mask starts after the template's. trl's takes it in if no reasoning follows.

{differences}
"""
SAME = "The same mask"
BLANK = "The same but for white space, such as the line break after the closing token"
OTHER = "Another difference"
REFUSED = "tokenloom gives no mask"


def code(text):
    shown = SPEAKER.sub("…", text).replace("\n", "\\n").replace("|", "\\|").replace("`", "'")
    return f"`{shown}`"


def zoo_rows(results):
    for name, result in results.items():
        reasons = [*result.faults, *result.no_mask, *result.refusals]
        reason = (
            reasons[0].replace("The chat template ", "").split(" (Some")[0].split(" (Most")[0].split(". ")[0]
            if reasons
            else ""
        )
        counts = result.equal, result.masked, len(result.refusals)
        yield f"| {name} | {' | '.join(map(str, counts))} | {reason and code(reason[:130])} |"


def only_in(encoding, one, other):
    """The stretches of text that only the first mask has."""
    flags = [bool(first and not second) for first, second in zip(one, other, strict=True)]
    groups = itertools.groupby(zip(flags, encoding.offsets, strict=True), lambda pair: pair[0])
    spans = ([span for _, span in group] for flag, group in groups if flag)
    return {encoding.text[span[0][0] : span[-1][1]].strip() for span in spans} - {""}


def compare(original, edited):
    """For each chat that both write alike: the verdict, and what only we and only trl have."""
    ours, theirs = survey.pair_for(original)
    for messages, options in CHATS.values():
        options = {**SPECIAL_TOKENS, **options}
        try:
            encoding = ours.encode_chat(messages, template=original, **options)
            result = theirs.apply_chat_template(
                messages, chat_template=edited, return_assistant_tokens_mask=True, **options
            )
        except Exception:
            continue
        if result["input_ids"] != encoding.ids:
            continue
        try:
            masks = encoding.assistant_mask, result["assistant_masks"]
        except tokenloom.ChatError:
            yield REFUSED, set(), set()
            continue
        sides = only_in(encoding, *masks), only_in(encoding, *masks[::-1])
        yield (SAME if masks[0] == masks[1] else OTHER if any(sides) else BLANK), *sides


def beside_trl():
    known = trl_templates.load()
    names = [name for name in known if f"{name}_training" in known]
    counts, rows = collections.Counter(), []
    for name in names:
        results = list(compare(known[name], known[f"{name}_training"]))
        counts.update(verdict for verdict, *_ in results)
        if others := [sides for verdict, *sides in results if verdict == OTHER]:
            shortest = (
                min(set().union(*side), key=lambda t: (len(t), t), default="")
                for side in zip(*others, strict=True)
            )
            has_blocks = "yes" if "endgeneration" in known[name] else "no"
            rows.append(
                [name, has_blocks, str(len(others)), *(text and code(text[:50]) for text in shortest)]
            )
    header = ["Template", "Own blocks", "ChatRenderer", "Only ours, such as", "Only trl's, such as"]
    verdicts = [[verdict, f"{counts[verdict]:,}"] for verdict in (SAME, BLANK, OTHER, REFUSED)]
    return {
        "pairs": len(names),
        "counts": pages.table(["Result", "ChatRenderer"], verdicts),
        "differences": pages.table(header, rows),
    }


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    transformers.logging.set_verbosity_error()
    results = {name: survey.survey(template) for name, template in survey.templates().items()}
    rendering = [result for result in results.values() if result.rendered]
    always = sum(result.masked == result.rendered for result in rendering)
    totals = {name: sum(getattr(r, name) for r in rendering) for name in ("rendered", "equal", "masked")}
    header = ["| Template | Equal | Masked | Refused | Reason |", "|---|---|---|---|---|"]
    page = PAGE.format(
        chats=len(CHATS),
        version=transformers.__version__,
        trl=trl_templates.VERSION,
        templates=len(results),
        rendering=len(rendering),
        always=always,
        share=always / len(rendering),
        table="\n".join([*header, *zoo_rows(results)]),
        **totals,
        **beside_trl(),
    )
    (pages.DOCS / "chat-templates.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
