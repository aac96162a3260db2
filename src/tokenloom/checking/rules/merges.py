"""Merges that keep a BPE from loading."""

from collections.abc import Container
from typing import Any

import msgspec
from msgspec.structs import replace

from tokenloom.checking import edits
from tokenloom.checking.finding import Diagnostic, Fix
from tokenloom.errors import Location
from tokenloom.spec import models
from tokenloom.spec.traits import raw
from tokenloom.wording import and_others, counted, quoted

Pair = tuple[str, str]

_LONGEST_REREAD = 1000


def filter_merges(model: models.BPE, file: str) -> tuple[models.BPE, Diagnostic | None]:
    """The model without its bad merges, so that the other rules can run, and what is wrong with them."""
    vocabulary = msgspec.json.decode(model.vocab)
    prefix = model.continuing_subword_prefix or ""
    kept: list[Pair] = []
    bad: list[tuple[int, Any]] = []
    is_fixed = True
    for index, merge in enumerate(msgspec.json.decode(model.merges)):
        if isinstance(merge, str) and merge.startswith("#version"):
            continue
        pair = _as_pair(merge)
        if pair and _absent(pair, vocabulary, prefix) is None:
            kept.append(pair)
            continue
        bad.append((index, merge))
        readings = {one for one in _readings(merge) if _absent(one, vocabulary, prefix) is None}
        if len(readings) == 1:
            kept += readings
        else:
            is_fixed = False
    runnable = replace(model, merges=raw(kept))
    if not bad:
        return runnable, None
    index, merge = bad[0]
    pair = _as_pair(merge)
    problem = "is not two tokens"
    if pair:
        problem = f"needs {quoted(_absent(pair, vocabulary, prefix))}, which is not in the vocabulary"
    description = f"wrote {counted(len(bad), 'merge')} as the only pair of tokens that fits"
    fix = Fix(description, edits.set_model_fields(merges=runnable.merges), is_safe=True)
    diagnostic = Diagnostic(
        "bad-merge",
        "error",
        Location(file, json_path=f"$.model.merges[{index}]"),
        f"The merge {quoted(merge)} {problem}, so the file cannot be loaded{and_others(len(bad), 'merge')}.",
        "Write each as a pair: only one reading fits the vocabulary."
        if is_fixed
        else "Get the vocabulary and the merges from the same training run.",
        fixes=(fix,) if is_fixed else (),
    )
    return runnable, diagnostic


def _as_pair(merge: object) -> Pair | None:
    match merge.split(" ") if isinstance(merge, str) else merge:
        case [str(left), str(right)]:
            return left, right
    return None


def _readings(merge: object) -> list[Pair]:
    """Any one of a line's spaces may be the separator, and stray white space may have come with it."""
    match merge:
        case str(line) | [str(line)] if len(line) <= _LONGEST_REREAD:
            cuts = [(line[:at], line[at + 1 :]) for at, char in enumerate(line) if char == " "]
            words = line.split()
            return [*cuts, (words[0], words[1])] if len(words) == 2 else cuts
    return []


def _absent(pair: Pair, vocabulary: Container[str], prefix: str) -> str | None:
    left, right = pair
    joined = left + right.encode()[len(prefix.encode()) :].decode(errors="replace")
    return next((token for token in (left, right, joined) if token not in vocabulary), None)
