"""Can one tokenizer take the place of another? What their files say differently, and what they do."""

import itertools
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import msgspec

from tokenloom.checking import search, trial_chats
from tokenloom.checking.corpus import Corpus, Measurement, Tally, batches, shrink_example
from tokenloom.checking.probes import CHARACTERS, PHRASES
from tokenloom.checking.runner import Runner
from tokenloom.checking.spec_diff import Area, Mismatch, excerpt, mismatches, shared_start
from tokenloom.data import Document
from tokenloom.errors import EncodeError
from tokenloom.formats.loader import Source
from tokenloom.pickling import exported, stored
from tokenloom.tokenizer import Tokenizer, load
from tokenloom.wording import id_list, quoted

_LONGEST_STORED = 1 << 16


@stored
class Difference(msgspec.Struct, frozen=True, kw_only=True):
    """One part that differs, with what each tokenizer has there."""

    area: Area
    part: str
    first: str
    second: str


@stored
class Example(msgspec.Struct, frozen=True, kw_only=True):
    """An input on which the ids differ. They are None where it cannot be encoded."""

    text: str
    pair: str | None = None
    options: dict[str, bool] = {}
    """The arguments of `encode` that it takes to see the difference."""
    first: list[int] | None
    second: list[int] | None


@stored
class Usage(msgspec.Struct, frozen=True, kw_only=True):
    """How both treat a corpus."""

    first: Tally
    second: Tally
    differing_texts: int


@exported
class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """What `diff` found."""

    verdict: Literal["same", "no difference found", "different"]
    """On the ids. `same` is proved for every input, from the files."""
    differences: list[Difference]
    """Empty if one can take the other's place."""
    example: Example | None = None
    """The shortest input found on which the ids differ."""
    texts_tried: int = 0
    """How many inputs the search tried."""
    corpus: Usage | None = None
    """How both treat the corpus, if one was passed."""


@exported
def diff(
    first: Source | Tokenizer,
    second: Source | Tokenizer,
    *,
    subfolder: Source | None = None,
    corpus: Corpus | None = None,
) -> Comparison:
    """Compare two tokenizers, and look for the shortest text on which their ids differ.

    Args:
        first: Anything that `load` takes, or a Tokenizer.
        second: Likewise.
        subfolder: The folder that holds the tokenizer, inside each source that is a path or a Hub name.
        corpus: Your own texts, to count each one's tokens, and to search them for a difference too.

    Examples:
        >>> tokenloom.diff("example", tokenloom.load("example")).verdict
        'same'
    """
    one, other = (
        Runner(load(side, subfolder=subfolder if isinstance(side, str | os.PathLike) else None))
        for side in (first, second)
    )
    texts = None if corpus is None else batches(corpus)
    found = mismatches(one, other)
    found += list(_behavior(one, other, found))
    differences = [Difference(area=c.area, part=c.part, first=c.first, second=c.second) for c in found]
    usage, examples = (None, []) if texts is None else _usage(one, other, texts)
    if not any(mismatch.decides_ids for mismatch in found):
        return Comparison(verdict="same", differences=differences, corpus=usage)
    example, tried = _search(one, other, found, examples)
    return Comparison(
        verdict="no difference found" if example is None else "different",
        differences=differences,
        example=example,
        texts_tried=tried,
        corpus=usage,
    )


def _search(
    one: Runner, other: Runner, found: list[Mismatch], examples: list[str]
) -> tuple[Example | None, int]:
    parts = {mismatch.part for mismatch in found}
    candidates = [text for mismatch in found for text in mismatch.candidates]
    everywhere = search.every_character() if parts & {"normalizer", "pre_tokenizer", "model"} else ()
    texts = itertools.chain(search.trial_texts(one, other, candidates), examples, everywhere)
    text, tried = search.shortest(one, other, texts)
    for (first, pair), options in _calls(one, other, text):
        own, others = (_ids(runner, first, pair, options) for runner in (one, other))
        tried += 1
        if own != others:
            return Example(text=first, pair=pair, options=options, first=own, second=others), tried
    return None, tried


def _calls(
    one: Runner, other: Runner, found: str | None
) -> Iterator[tuple[tuple[str, str | None], dict[str, bool]]]:
    """The search encodes with no options. These add the post-processor, lengths and split specials."""
    if found is not None:
        yield (found, None), {}
        yield (found, None), {"add_special_tokens": False, "truncation": False, "padding": False}
    word = one.sample_text
    yield (word, None), {}
    yield (word, word), {}
    stored = (runner.spec.truncation for runner in (one, other))
    for length in sorted(cut.max_length for cut in stored if cut and cut.max_length < _LONGEST_STORED):
        # Two kinds of word show which end is cut off.
        long = f"{word} " * length + "1 2 3"
        yield from (((long, None), {}), ((long, word), {}), ((word, long), {}))
    for token in sorted(one.program.added.special ^ other.program.added.special, key=lambda t: (len(t), t)):
        yield (token, None), {"split_special_tokens": True}


def _ids(runner: Runner, text: str, pair: str | None, options: dict[str, Any]) -> list[int] | None:
    try:
        as_stored: dict[str, Any] = {"truncation": None, "padding": None}
        return runner.tokenizer.encode(text, pair, seed=0, **as_stored | options).ids
    except EncodeError:
        return None


def _behavior(one: Runner, other: Runner, found: list[Mismatch]) -> Iterator[Mismatch]:
    """What another decoder or chat template does, which the ids of a text cannot show."""
    if any(mismatch.part == "decoder" for mismatch in found) and one.vocabulary == other.vocabulary:
        for ids in map(one.ids, (*PHRASES, *CHARACTERS)):
            if (own := one.decode(ids)) != (others := other.decode(ids)):
                yield Mismatch("pipeline", f"decoding {id_list(ids)}", quoted(own), quoted(others), False)
                break
    configs = one.core.config, other.core.config
    if not found or not all(config.chat_templates for config in configs):
        return
    for name, chat in trial_chats.NAMED.items():
        own_text, other_text = (trial_chats.attempt(config, chat) for config in configs)
        if own_text != other_text:
            at = shared_start(own_text or "", other_text or "")
            shown = ("refused" if text is None else excerpt(text, at) for text in (own_text, other_text))
            yield Mismatch("chat template", f"rendering {name}", next(shown), next(shown), False)
            return


def _usage(one: Runner, other: Runner, texts: Iterable[list[Document]]) -> tuple[Usage, list[str]]:
    """Also gives a short stretch of the first text that differs."""
    measurements = Measurement(one, with_round_trip=False), Measurement(other, with_round_trip=False)
    count = 0
    examples: list[str] = []
    for batch in texts:
        rows = zip(batch, *(measurement.add(batch) for measurement in measurements), strict=True)
        differing = [document.text for document, own, others in rows if own != others]
        count += len(differing)
        if differing and not examples:
            shortest = min(differing, key=len)
            examples = [shrink_example(shortest, lambda text: one.run(text).ids != other.run(text).ids)]
    return Usage(first=measurements[0].tally, second=measurements[1].tally, differing_texts=count), examples
