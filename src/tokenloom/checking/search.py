"""Looks for a short text that two tokenizers encode differently."""

import itertools
import random
import sys
from collections.abc import Iterable, Iterator, Sequence

from tokenloom.checking.probes import CHARACTERS, PHRASES
from tokenloom.checking.runner import Runner

# One character of each kind that a split pattern or a normalizer is likely to tell apart.
_KINDS = " aA1.'\n\r\ts_-/é\u0301中あ😀\u00a0"
_RANDOM_TEXTS = 4000
_QUICK_TOKENS = 2000
_ADDED_TOKENS = 300
_TEXTS_AT_ONCE = 4096
_RUN_OF_CHARACTERS = 32
_SHRUNK = 6
_MOST_TRIES = 2000


def quick_difference(first: Runner, second: Runner) -> str | None:
    """For two pipelines around one vocabulary. Everyday texts are tried first, since they convince most."""
    step = first.id_bound // _QUICK_TOKENS + 1
    groups = (PHRASES, _around_added_tokens(first, second), CHARACTERS, _short_texts(2), _tokens(first, step))
    if first.run("a", post_process=True).ids != second.run("a", post_process=True).ids:
        return "a"
    return next((text for group in groups for text in _differing(first, second, group)), None)


def trial_texts(first: Runner, second: Runner, candidates: Iterable[str]) -> Iterator[str]:
    """`candidates` are texts that a difference between the files points to."""
    yield from CHARACTERS
    yield from PHRASES
    for text in candidates:
        yield from (text, f" {text}", f"a{text}b")
    yield from _around_added_tokens(first, second)
    yield from _short_texts(3)
    tokens = _tokens(first, 1)
    yield from tokens
    if first.vocabulary != second.vocabulary:
        yield from _tokens(second, 1)
    chance = random.Random(0)
    for _ in range(_RANDOM_TEXTS):
        parts = (
            chance.choice(chance.choice((tokens or _KINDS, _KINDS))) for _ in range(chance.randint(2, 8))
        )
        yield "".join(part * chance.choice((1, 1, 1, 2, 5)) for part in parts)
    yield from (char * length for char in " a1=\n" for length in (17, 129, 1025))


def every_character() -> Iterator[str]:
    """In runs, each character after a letter, since another normalizer may touch only a few of them."""
    for start in range(0x80, sys.maxunicode + 1, _RUN_OF_CHARACTERS):
        codes = range(start, start + _RUN_OF_CHARACTERS)
        # Planes 4 to 13 are unassigned and 15 and 16 private, so one run in each stands for the plane.
        if not 0xD800 <= start < 0xE000 and (start >> 16 in (0, 1, 2, 3, 14) or start & 0xFFFF == 0):
            yield "".join(f"a{chr(code)} " for code in codes)


def shortest(first: Runner, second: Runner, texts: Iterable[str]) -> tuple[str | None, int]:
    """The shortest text that could be made of one that differs, and how many were tried."""
    tried = 0
    iterator = iter(texts)
    while chunk := list(itertools.islice(iterator, _TEXTS_AT_ONCE)):
        tried += len(chunk)
        if found := _differing(first, second, chunk):
            best = sorted(found, key=_simplicity)[:_SHRUNK]
            return min((_shrunk(first, second, text) for text in best), key=_simplicity), tried
    return None, tried


def _differing(first: Runner, second: Runner, texts: Sequence[str]) -> list[str]:
    rows = zip(texts, first.run_many(texts)[0], second.run_many(texts)[0], strict=True)
    return [text for text, one, other in rows if one != other]


def _shrunk(first: Runner, second: Runner, text: str) -> str:
    """Deletes ever smaller stretches for as long as the ids still differ."""
    size, tries = max(1, len(text) // 2), 0
    while size and tries < _MOST_TRIES:
        shorter = [text[:at] + text[at + size :] for at in range(0, len(text), size)]
        tries += len(shorter)
        if found := _differing(first, second, list(filter(None, shorter))):
            text = min(found, key=_simplicity)
            size = min(size, max(1, len(text) // 2))
        else:
            size //= 2
    return text


def _simplicity(text: str) -> tuple[int, bool, bool, bool]:
    return len(text), not text.isprintable(), not text.isascii(), not text.isalnum()


def _short_texts(longest: int) -> list[str]:
    lengths = range(2, longest + 1)
    return ["".join(chars) for length in lengths for chars in itertools.product(_KINDS, repeat=length)]


def _around_added_tokens(first: Runner, second: Runner) -> list[str]:
    contents = list(first.program.added.ids | second.program.added.ids)[:_ADDED_TOKENS]
    return [pattern.format(token) for token in contents for pattern in ("{}", "a{}b", "a {} b")]


def _tokens(runner: Runner, step: int) -> list[str]:
    """As they read in the middle of a text."""
    ids = sorted(runner.vocabulary.values())[::step]
    return [text for id in ids if (text := runner.tokenizer.token_bytes(id).decode(errors="ignore"))]
