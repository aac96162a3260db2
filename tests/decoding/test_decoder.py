import array
import concurrent.futures
import os
import random
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tests.decoding.pairs import BYTE_TOKENS, SENTENCEPIECE, oracle_decoder, our_decoder, streamed
from tokenloom import DecodeError
from tokenloom.spec import decoders
from tokenloom.spec.record import Pattern

BYTE_LEVEL = (decoders.ByteLevel(),)
WORDS = ["tea", "Ġand", "Ġcake", "Ġ" + "long" * 20]


@pytest.fixture(params=[True, False], ids=["table", "stages"])
def make(request):
    return lambda *arguments: our_decoder(*arguments, use_table=request.param)


@pytest.mark.parametrize(
    "chain", [BYTE_LEVEL, (decoders.Fuse(), *BYTE_LEVEL), (decoders.BPE("#"), *BYTE_LEVEL)]
)
def test_departure_added_tokens_skip_the_byte_map(make, chain):
    assert oracle_decoder(chain, WORDS, ["Kraków"]).decode([4, 1]) == "Krak\ufffdw and"
    decoder = make(chain, WORDS, ["Kraków"])
    assert decoder.decode([4, 1]) == streamed(decoder.stream(), [4, 1]) == "Kraków and"
    assert decoder.token_bytes(4) == "Kraków".encode()


def test_an_added_token_of_the_vocabulary_goes_through_the_byte_map(make):
    assert make(BYTE_LEVEL, WORDS, (), ["Ġand"]).decode([1], skip_special_tokens=False) == " and"


def test_departure_invalid_runs_follow_the_usual_replacement_rule(make):
    chain = (decoders.ByteFallback(),)
    assert oracle_decoder(chain, BYTE_TOKENS).decode([0x41, 0xC3]) == "\ufffd\ufffd"
    decoder, rng = make(chain, BYTE_TOKENS), random.Random(0)
    for _ in range(2000):
        data = bytes(rng.choices(b"A\x80\x90\xa0\xbf\xc0\xc3\xe0\xe2\xed\xf0\xf4\xff", k=rng.randrange(7)))
        assert decoder.decode(list(data)) == streamed(decoder.stream(), data) == data.decode(errors="replace")


@pytest.mark.parametrize(("token", "expected"), [(" ", ""), ("  ", ""), ("", ""), ("    ", " ")])
def test_departure_stripping_both_ends_of_a_short_token_is_defined(make, token, expected):
    strip = decoders.Strip(" ", 1, 2)
    assert (
        make((strip,), [token]).decode([0]) == make((decoders.Fuse(), strip), [token]).decode([0]) == expected
    )


def test_an_empty_token_ends_a_run_of_bytes(make):
    tokens, chain = [*BYTE_TOKENS, ""], (decoders.ByteFallback(),)
    assert make(chain, tokens).decode([0xC3, 256, 0xA9]) == oracle_decoder(chain, tokens).decode(
        [0xC3, 256, 0xA9]
    )


def test_unassigned_ids_are_dropped(make):
    assert make(None, ["a", "b"]).decode([2**32 - 1, 0, 999, 2**24, 1, 2]) == "a b"


@pytest.mark.parametrize("bad", [-100, -1, 2**32, 2**63, 2**64 + 1])
@pytest.mark.parametrize("position", [0, 1, 2])
@pytest.mark.parametrize("chain", [None, BYTE_LEVEL])
def test_an_invalid_id_is_named_or_skipped(make, chain, bad, position):
    decoder, ids = make(chain, WORDS), [0, 1]
    expected = decoder.decode(ids)
    ids.insert(position, bad)
    with pytest.raises(DecodeError, match=f"Id {bad} at position {position} .*skip_invalid=True"):
        decoder.decode(ids)
    with pytest.raises(DecodeError, match=f"Row 1: Id {bad} at position {position} "):
        decoder.decode_batch([[0], ids])
    assert decoder.decode(ids, skip_invalid=True) == expected
    assert decoder.decode_batch([ids], skip_invalid=True) == [expected]


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4", "i8", ">i4"])
def test_a_negative_id_in_an_array_is_not_wrapped_around(make, dtype):
    with pytest.raises(DecodeError, match="Id -100 at position 1 "):
        make(BYTE_LEVEL, WORDS).decode(np.array([0, -100], dtype))


class Tensor:
    """As much of a torch tensor as decoding may rely on: it is no buffer, and may not be in main memory."""

    def __init__(self, values):
        self._values = np.array(values)
        self.ndim, self.shape, self.tolist = self._values.ndim, self._values.shape, self._values.tolist

    def __iter__(self):
        return map(Tensor, self._values)


def test_ids_come_in_any_container(make):
    decoder, ids = make(BYTE_LEVEL, WORDS), [0, 1, 2]
    containers = [
        *(tuple(ids), iter(ids), range(3), array.array("I", ids), SimpleNamespace(ids=ids), Tensor(ids)),
        *(np.array(ids, dtype) for dtype in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ">u4", object)),
        *(np.array([2, 1, 0])[::-1], np.array([0, 9, 1, 9, 2])[::2], list(np.array(ids))),
    ]
    assert {decoder.decode(container) for container in containers} == {"tea and cake"}
    assert decoder.decode([]) == decoder.decode(np.array([])) == ""


def test_rows_come_in_any_container(make):
    decoder, rows = make(BYTE_LEVEL, WORDS), [[0, 1], [0, 2]]
    for container in (rows, iter(rows), np.array(rows), np.asfortranarray(rows), Tensor(rows)):
        assert decoder.decode_batch(container) == ["tea and", "tea cake"]
    flat = SimpleNamespace(ids=np.array([0, 1, 2], np.uint32), bounds=np.array([0, 2, 2, 3]))
    assert decoder.decode_batch(flat) == ["tea and", "", " cake"]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ("tea", "not str"),
        (None, "not NoneType"),
        (3, r"such as \[1, 2\]"),
        ([0, 1.0], "position 1 must be an integer, not float"),
        (np.array([0.5]), "position 0 must be an integer"),
        ([[0, 1]], "decode_batch"),
        (np.zeros((1, 2), int), r"\(1, 2\).*decode_batch"),
        ([10**5000], "bits at position 0"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_no_sequence_of_ids_is_refused(make, ids, message):
    with pytest.raises(DecodeError, match=message):
        make(BYTE_LEVEL, WORDS).decode(ids)


def test_long_sequences_of_long_and_special_tokens(make):
    arguments = BYTE_LEVEL, [*WORDS, "x" * 15, "y" * 16], ["<s>"], ["<s>"]
    decoder, oracle = make(*arguments), oracle_decoder(*arguments)
    ids = random.Random(0).choices(range(8), weights=[200, 200, 200, 1, 900, 1, 1, 1], k=20_000)
    for skip in (True, False):
        assert decoder.decode(ids, skip_special_tokens=skip) == oracle.decode(ids, skip_special_tokens=skip)


@pytest.mark.parametrize(
    "chain",
    [
        None,
        BYTE_LEVEL,
        SENTENCEPIECE,
        (decoders.Metaspace("▁"),),
        (decoders.ByteFallback(), decoders.Metaspace("▁")),
        (decoders.WordPiece("##", True),),
        (decoders.BPE("</w>"),),
    ],
)
def test_the_usual_chains_have_a_table(chain, monkeypatch):
    tokens = ["▁a", "##b", "c</w>", "<0x41>"]
    decoder = our_decoder(chain, tokens)
    monkeypatch.delattr(decoder, "_chains")
    assert decoder.decode([0, 1, 2, 3] * 9) == oracle_decoder(chain, tokens).decode([0, 1, 2, 3] * 9)


@pytest.mark.parametrize(
    ("chain", "token", "expected"),
    [
        (None, "a", b" a"),
        (BYTE_LEVEL, "ĠðŁ", b" \xf0\x9f"),
        (SENTENCEPIECE, "▁tea", b" tea"),
        (SENTENCEPIECE, "<0xE2>", b"\xe2"),
        ((decoders.Metaspace("▁"),), "▁tea", b" tea"),
        ((decoders.WordPiece("##", True),), "##s", b"s"),
        ((decoders.WordPiece("##", True),), "tea", b" tea"),
        ((decoders.BPE("</w>"),), "tea</w>", b"tea "),
        ((decoders.Fuse(), decoders.Replace(Pattern("^ ", True), "")), " tea", b" tea"),
        ((decoders.ByteFallback(), decoders.Replace(Pattern("[_]", True), " ")), "<0xE2>", b"\xe2"),
    ],
)
def test_token_bytes_are_what_a_token_adds_in_the_middle(chain, token, expected):
    assert our_decoder(chain, [token]).token_bytes(0) == expected


def test_token_bytes_outside_the_vocabulary():
    decoder = our_decoder(BYTE_LEVEL, WORDS, ["<s>"], ["<s>"])
    assert (decoder.token_bytes(np.int64(4)), decoder.token_bytes(5)) == (b"<s>", b"")
    with pytest.raises(DecodeError, match="Id -1 is invalid"):
        decoder.token_bytes(-1)


def test_threads_share_a_new_decoder():
    tokens = [f"▁w{number}" for number in range(5000)]
    rows = [random.Random(seed).choices(range(5000), k=500) for seed in range(64)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(our_decoder(SENTENCEPIECE, tokens).decode, rows))
    assert texts == oracle_decoder(SENTENCEPIECE, tokens).decode_batch(rows)


def test_decoding_a_list_does_not_import_numpy():
    program = """
import sys
from tokenloom import _kernel, decoding
decoder = decoding.Decoder(None, _kernel.Vocabulary.from_object(b'{"a": 0}'), {}, frozenset())
assert decoder.decode_batch([[0, -1, 0]], skip_invalid=True) == ["a a"] and "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, env=os.environ)
