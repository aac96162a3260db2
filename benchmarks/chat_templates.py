"""Writes results/chat_templates: python -m benchmarks.chat_templates

Runs the chats of tests/chat/conversations.py through every template of the zoo beside transformers, and
compares the masks with those of trl's edited templates.
"""

import argparse
import collections
import itertools

import transformers

import tokenloom
from benchmarks import tables, trl_templates
from tests.chat import survey
from tests.chat.conversations import CHATS, SPEAKER, SPECIAL_TOKENS

SAME = "The same mask"
BLANK = "The same but for white space, such as the line break after the closing token"
OTHER = "Another difference"
REFUSED = "tokenloom gives no mask"


def one_line(text):
    return SPEAKER.sub("…", text).replace("\n", "\\n")


def zoo_rows(results):
    for name, result in results.items():
        reasons = [*result.faults, *result.no_mask, *result.refusals]
        reason = (
            reasons[0].replace("The chat template ", "").split(" (Some")[0].split(" (Most")[0].split(". ")[0]
            if reasons
            else ""
        )
        counts = result.equal, result.masked, result.lost, len(result.refusals)
        yield [name, *map(str, counts), one_line(reason[:130])]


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
            rows.append([name, has_blocks, str(len(others)), *(one_line(text[:50]) for text in shortest)])
    header = ["Template", "Own blocks", "Chats", "Only ours, such as", "Only trl's, such as"]
    verdicts = [[verdict, f"{counts[verdict]:,}"] for verdict in (SAME, BLANK, OTHER, REFUSED)]
    return {
        "trl": tables.Table(["Result", "Chats"], verdicts),
        "trl_differences": tables.Table(header, rows),
    }


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    transformers.logging.set_verbosity_error()
    results = {name: survey.survey(template) for name, template in survey.templates().items()}
    rendering = [result for result in results.values() if result.rendered]
    totals = {
        "Templates": len(results),
        "Templates that render a chat": len(rendering),
        "Of those, with a mask for every chat that they write whole": sum(
            r.masked + r.lost == r.rendered for r in rendering
        ),
        "Chats that transformers renders": sum(result.rendered for result in rendering),
        "Of those, equal": sum(result.equal for result in rendering),
        "Of those, masked": sum(result.masked for result in rendering),
        "Of those, refused for a lost text or call": sum(result.lost for result in rendering),
    }
    found = {
        "totals": tables.Table(["What", "Count"], [[what, f"{count:,}"] for what, count in totals.items()]),
        "templates": tables.Table(
            ["Template", "Equal", "Masked", "Lossy", "Refused", "Reason"], [*zoo_rows(results)]
        ),
        **beside_trl(),
    }
    print(found["totals"], found["trl"], sep="\n\n")
    versions = f"transformers {transformers.__version__}, trl {trl_templates.VERSION}"
    tables.save("chat_templates", found, f"{len(CHATS)} chats for each template. {versions}.")


if __name__ == "__main__":
    main()
