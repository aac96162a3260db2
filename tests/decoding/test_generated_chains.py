"""Random chains of decoders on random ids: the table, the chain and the streams against the oracle."""

import copy
import os.path
import random

import pytest

from tests.decoding.pairs import BYTE_TOKENS, oracle_decoder, our_decoder, streamed
from tokenloom.spec import decoders
from tokenloom.spec.record import Pattern

FRAGMENTS = [
    *("a", "b", "ab", " ", "  ", "\n", "▁", "▁a", "#", "##", "</w>", "</", "w>", "|", "<pad>", "<0x", "41>"),
    *(".", ",", "'", "n't", "'s", "do not", " ' ", "a long stretch "),
    *("Ġ", "Ã", "©", "ð", "Ł", "é", "中", "😀"),
]
BYTES = ["<0x41>", "<0x20>", "<0x0a>", "<0x+A>", "<0x23>", "<0x-1>", "<0xZZ>", "<0xC3>", "<0xA9>"]
BYTES += ["<0xE2>", "<0x96>", "<0x81>"]
ADDED = ("<s>", "<a b>", "▁<extra>")
LITERALS = ["▁", "a", "ab", "aab", " ", "\n ", "##", "", "é", "<pad>"]
REGEXES = ["▁", " +", "^ ", r"(?<!\n)^ ", "a*", r"\s+$", "a|ab", "a(?=b)", r"\b", r"[^a]b?", r"(a)\1", r" \z"]
REGEXES += [r"\A.", r"a\Z", "(?<=a )a", "a(?= *b)", "(?=a(?!b ))", r"\Ga", "(?<!(?<!a)b)"]


def random_decoder(rng):
    return rng.choice(
        [
            decoders.BPE(rng.choice(["</w>", "</w>", "##", " ", ""])),
            decoders.ByteFallback(),
            decoders.ByteLevel(),
            decoders.CTC(rng.choice(["<pad>", "a", ""]), rng.choice(["|", "ab", ""]), rng.random() < 0.7),
            decoders.Fuse(),
            decoders.Metaspace(rng.choice("▁▁a "), rng.choice(["always", "first", "never"])),
            decoders.Replace(Pattern(rng.choice(LITERALS), False), rng.choice([" ", "", "ab", "▁"])),
            decoders.Replace(Pattern(rng.choice(REGEXES), True), rng.choice([" ", "", "$1"])),
            decoders.Strip(rng.choice(" a▁"), rng.randrange(4), rng.choice([0, 0, 1, 2])),
            decoders.WordPiece(rng.choice(["##", "##", "A", "AA", ""]), rng.random() < 0.5),
        ]
    )


def random_case(seed):
    rng = random.Random(seed)
    chain = tuple(random_decoder(rng) for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 5])))
    compounds = ("".join(rng.choices(FRAGMENTS, k=rng.randint(2, 3))) for _ in range(20))
    tokens = list(dict.fromkeys([*FRAGMENTS, *BYTES, "", *compounds]))
    return rng, chain if seed % 50 else None, tokens


def random_ids(rng, tokens, length):
    """Each sequence draws on a few tokens, so that those meet in every order."""
    units = [[id] for id in rng.sample(range(len(tokens) + len(ADDED) + 2), rng.randint(1, 12))]
    for run in (
        ["<0xC3>", "<0xA9>"],
        ["<0xE2>", "<0x96>", "<0x81>"],
        ["Ã", "©"],
        ["<0x", "41>"],
        [" "],
        ["a"],
    ):
        if rng.random() < 0.3:
            units.append([tokens.index(token) for token in run])
    return [id for unit in rng.choices(units, k=length) for id in unit]


def has_invalid_run(chain, tokens, special, ids, skip):
    """Whether some ByteFallback of the oracle's meets bytes that are not UTF-8: there we depart from it."""
    for index, decoder in enumerate(chain or ()):
        if isinstance(decoder, decoders.ByteFallback):
            before, after = (
                oracle_decoder(chain[:end], tokens, ADDED, special).decode(ids, skip_special_tokens=skip)
                for end in (index, index + 1)
            )
            if after.count("\ufffd") > before.count("\ufffd"):
                return True
    return False


@pytest.mark.parametrize("block", range(4))
def test_text_equals_the_oracles(block):
    compared = 0
    for seed in range(block * 300, (block + 1) * 300):
        rng, chain, tokens = random_case(seed)
        special = ("<s>", "|")
        oracle = oracle_decoder(chain, tokens, ADDED, special)
        fast, general = (our_decoder(chain, tokens, ADDED, special, use_table=use) for use in (True, False))
        for _ in range(12):
            ids, skip = random_ids(rng, tokens, rng.randrange(9)), rng.random() < 0.5
            text = general.decode(ids, skip_special_tokens=skip)
            assert fast.decode(ids, skip_special_tokens=skip) == text, (seed, chain, ids)
            assert streamed(fast.stream(skip_special_tokens=skip), ids) == text, (seed, chain, ids)
            try:
                expected = oracle.decode(ids, skip_special_tokens=skip)
            except BaseException as error:
                if type(error).__name__ != "PanicException":
                    raise
                continue
            if text != expected:
                assert has_invalid_run(chain, tokens, special, ids, skip), (seed, chain, ids, text, expected)
            compared += text == expected
    assert compared > 3000


@pytest.mark.parametrize("pattern", REGEXES)
def test_a_pattern_sees_across_the_steps_of_a_stream(pattern):
    chain = decoders.Fuse(), decoders.Replace(Pattern(pattern, True), "_")
    tokens, rng = ["a", "b", " ", "\n", "é", "ab ", "", "é a"], random.Random(0)
    decoder, oracle = our_decoder(chain, tokens), oracle_decoder(chain, tokens)
    for _ in range(200):
        ids = rng.choices(range(len(tokens)), k=rng.randrange(12))
        assert streamed(decoder.stream(), ids) == oracle.decode(ids), ids


def test_a_stream_goes_on_from_where_its_prompts_text_ends():
    for seed in range(600):
        rng, chain, tokens = random_case(seed)
        decoder = our_decoder(chain, tokens, ADDED, ("<s>", "|"))
        for length in (1, 3, 5, 20, 80):
            prompt, ids = random_ids(rng, tokens, length), random_ids(rng, tokens, 4)
            whole = decoder.decode(prompt + ids)
            known = os.path.commonprefix([whole, decoder.decode(prompt)])  # noqa: RUF071
            stream = decoder.stream(prompt)
            start = stream.step(ids[:2])
            for one in (copy.copy(stream), stream):
                assert start + streamed(one, ids[2:]) == whole[len(known) :], (seed, chain, prompt, ids)


def test_all_token_bytes_equal_those_of_each_id():
    for seed in range(300):
        _, chain, tokens = random_case(seed)
        decoder = our_decoder(chain, tokens, ADDED, ("<s>", "|"))
        expected = list(map(decoder.token_bytes, range(len(tokens) + len(ADDED))))
        assert decoder.all_token_bytes == expected, (seed, chain)


def test_any_bytes_stream_as_python_decodes_them():
    decoder, rng = our_decoder((decoders.ByteFallback(),), BYTE_TOKENS), random.Random(0)
    edges = bytes.fromhex("41 80 8f 90 9f a0 bf c0 c2 df e0 e1 ed f0 f1 f4 f5")
    for _ in range(5000):
        data = bytes(rng.choices(edges, k=rng.randrange(7)))
        assert streamed(decoder.stream(), data) == data.decode(errors="replace")
