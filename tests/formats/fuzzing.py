"""Mutates valid tokenizer files. Each must give a tokenizer that works, or a TokenloomError.

A long run: `python -m tests.formats.fuzzing --seconds 180`.
"""

import argparse
import collections
import contextlib
import copy
import faulthandler
import functools
import itertools
import json
import random
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import tokenloom
from tests import charsmaps
from tests.differential import documents as write
from tests.differential.pipelines import draw_case

_MUTANTS_OF_A_FILE = 20
_TEXT = "Ａb́ ﬁ 12 <0x41> ▁##a\0\r\n茶🍵"
_NUMBERS = (0, 1, -1, 2, 255, 65_536, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 1, 2**64)
_NUMBERS += (0.5, -0.0, 1e308, -1e308, 5e-324)
_STRINGS = ("", " ", "a", "a b", "\0", "▁", "Ġ", "##", "</w>", "<0x41>", "<0xZZ>", "🍵", "\ud83d", "a" * 300)
_STRINGS += (
    "BPE",
    "Unigram",
    "Sequence",
    "Replace",
    "ByteLevel",
    "A",
    "B",
    "(",
    "(a*)*b",
    "\\",
    "[^",
    "a{9999}",
)
_VALUES = (*_NUMBERS, *_STRINGS, None, True, False, [], {}, [[]], ["a"], ["a", "b", "c"], ["a", 0], {"a": 0})
_SYNTAX = (
    b'"',
    b"\\",
    b"\\u",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b":",
    b"-",
    b"e999",
    b"\xff",
    b"\xe2",
    b"\0",
    b"9" * 30,
)


def _places(node, skip=()):
    """Every (container, key) in a JSON value."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if key not in skip:
                yield from _places(node[key], skip)


def _change(rng, places):
    if not places:
        return
    container, key = rng.choice(places)
    value, (other_container, other_key) = container[key], rng.choice(places)
    alike = {int: _NUMBERS, float: _NUMBERS, str: _STRINGS, bool: (not value,)}.get(type(value), _VALUES)
    match rng.randrange(7):
        case 0:
            del container[key]
        case 1:
            container[key] = copy.deepcopy(rng.choice(_VALUES))
        case 2:
            container[key] = json.loads(json.dumps(other_container[other_key]))
        case 3 if isinstance(container, list):
            container.insert(rng.randrange(len(container)), value)
        case 3:
            container[rng.choice(_STRINGS)] = container.pop(key)
        case 4 if isinstance(value, str):
            cut = rng.randint(0, len(value))
            container[key] = value[:cut] + rng.choice(_STRINGS) + value[cut + rng.randrange(2) :]
        case _:
            container[key] = copy.deepcopy(rng.choice(alike))


def _damaged(rng, data, insertions):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) + 1)
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + rng.randint(1, 8)]
            case 2:
                data[at:at] = rng.choice(insertions)
            case 3 | 4:
                new = rng.choice(insertions)
                data[at : at + len(new)] = new
            case _ if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
    return bytes(data)


def _fields(rng, document):
    for _ in range(rng.choice([1, 1, 2, 4])):
        _change(rng, list(_places(document, skip=("vocab", "merges"))))


def _table(name, rng, document):
    for _ in range(rng.choice([1, 1, 3])):
        _change(rng, list(_places(document["model"].get(name) or document["model"]["vocab"])))


@functools.cache
def _small_charsmap():
    return charsmaps.from_rules({"Ａ": "A", "ﬁ": "fi", "b́": "", "\r\n": " ", "1": "one", "茶": "tea"})


def _charsmap(rng, document):
    data = _damaged(rng, _small_charsmap(), (b"\0", b"\xff" * 4, b"\0\1\0\0", b"\x80"))
    if rng.random() < 0.2:
        trie_size = rng.choice([0, 1, 4, len(data[4:]), len(data), 2**32 - 1])
        data = trie_size.to_bytes(4, "little") + data[4:]
    document["normalizer"] = write.precompiled(data)


_MUTATIONS = {
    "fields": _fields,
    "vocabulary": functools.partial(_table, "vocab"),
    "merges": functools.partial(_table, "merges"),
    "character map": _charsmap,
}


@functools.lru_cache(1)
def _valid(number):
    case = draw_case(number)
    return json.dumps(case.document, ensure_ascii=False), [call.text[:200] for call in case.calls[:4]]


def mutant(seed):
    """The kind of mutation, the file, and texts that its vocabulary knows."""
    rng = random.Random(seed)
    source, texts = _valid(seed // _MUTANTS_OF_A_FILE)
    kind = rng.choice([*_MUTATIONS, "fields", "bytes"])
    if kind == "bytes":
        return kind, _damaged(rng, source.encode(), _SYNTAX), texts
    document = json.loads(source)
    _MUTATIONS[kind](rng, document)
    return kind, json.dumps(document).encode(), texts


def _exercise(tokenizer, texts):
    encoded = False
    for text, pair in itertools.zip_longest([_TEXT, _TEXT, *texts], ["a b"]):
        with contextlib.suppress(tokenloom.TokenloomError):
            encoding = tokenizer.encode(text, pair)
            encoded = True
            if len(encoding) < 10_000:  # A mutated padding can be long.
                assert len(encoding.ids) == len(encoding.offsets)
                if len(encoding.ids) != len(encoding.tokens):
                    # As in the oracle, a template may list more or fewer tokens than ids. Nothing else may.
                    plain = tokenizer.encode(text, pair, add_special_tokens=False)
                    assert len(plain.ids) == len(plain.tokens)
                tokenizer.decode(encoding.ids, skip_special_tokens=False)
    return "encodes" if encoded else "loads, and refuses the texts"


def try_mutant(seed, path):
    """The kind of mutation and what came of it. Anything but a TokenloomError escapes."""
    kind, data, texts = mutant(seed)
    path.write_bytes(data)
    with warnings.catch_warnings(action="ignore", category=tokenloom.TokenloomWarning):
        try:
            tokenizer = tokenloom.load(path)
        except tokenloom.LoadError as error:
            assert path.name in str(error)
            return kind, "refused"
        return kind, _exercise(tokenizer, texts)


def main(try_mutant=try_mutant, description=__doc__):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    path = Path(tempfile.mkdtemp(prefix="tokenloom-fuzzing-"), "tokenizer.json")
    print(f"After a crash or a hang, its file is {path}")
    faulthandler.enable()
    counts, end = collections.Counter(), time.monotonic() + options.seconds
    for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(options.first_seed)):
        faulthandler.dump_traceback_later(60, exit=True)
        try:
            counts[try_mutant(seed, path)] += 1
        except Exception:
            counts["any", "FAULT"] += 1
            print(f"seed {seed}: {traceback.format_exc(limit=-2)}")
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{count:>8,} {kind}: {outcome}")
    print(f"{counts.total():>8,} files")
    raise SystemExit(counts["any", "FAULT"] > 0)


if __name__ == "__main__":
    main()
