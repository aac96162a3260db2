"""Every kind of text and of collection gives the same rows, or an error that says which item is wrong."""

import gc
import io
import itertools
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from tests.loading import oracle, ours
from tokenloom import EncodeError

# Python stores each of these in another width.
TEXTS = ["green tea", "", "thé vert", "绿茶 tea", "tea 🍵"]
COLLECTIONS = {
    "tuple": tuple,
    "generator": lambda texts: (text for text in texts),
    "keys": lambda texts: dict.fromkeys(texts).keys(),
    "bytes": lambda texts: [text.encode() for text in texts],
    "bytearrays": lambda texts: [bytearray(text.encode()) for text in texts],
    "numpy": np.array,
    "numpy objects": lambda texts: np.array(texts, dtype=object),
    "arrow": pa.array,
    "arrow large": lambda texts: pa.array(texts, pa.large_string()),
    "arrow binary": lambda texts: pa.array(texts, pa.binary()),
    "arrow view": lambda texts: pa.array(texts, pa.string_view()),
    "arrow dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "arrow slice": lambda texts: pa.array([None, "x", *texts, "y"])[2:-1],
    "arrow chunks": lambda texts: pa.chunked_array([texts[:1], [], texts[1:2], texts[2:]], pa.string()),
}


def rows(encodings):
    return [(row.ids, row.offsets, row.word_ids, row.type_ids) for row in encodings]


@pytest.mark.parametrize("kind", COLLECTIONS)
@pytest.mark.parametrize("replace_invalid", [False, True])
def test_any_collection_gives_the_same_rows(kind, replace_invalid):
    if kind == "arrow view":
        pytest.importorskip("pyarrow", minversion="16")
    tok, reference, collect = ours("example"), oracle("example"), COLLECTIONS[kind]
    singles = tok.encode_batch(collect(TEXTS), replace_invalid=replace_invalid)
    pairs = tok.encode_batch(collect(TEXTS), collect(TEXTS[::-1]), replace_invalid=replace_invalid)
    gc.collect()
    assert rows(singles) == rows(reference.encode_batch(TEXTS))
    assert rows(pairs) == rows(reference.encode_batch(list(zip(TEXTS, TEXTS[::-1], strict=True))))


def test_the_lines_of_a_file():
    assert rows(ours("example").encode_batch(io.StringIO("a\nb"))) == rows(
        oracle("example").encode_batch(["a\n", "b"])
    )


@pytest.mark.parametrize("collect", [list, pa.array])
def test_words_that_are_already_split(collect):
    words = [["Green", "teapots", ""], [], ["绿茶"]]
    expected = oracle("example").encode_batch(words, is_pretokenized=True)
    assert rows(ours("example").encode_batch(collect(words))) == rows(expected)
    assert rows(map(ours("example").encode, words)) == rows(expected)


def test_arrow_texts_do_not_become_python_strings():
    tok, texts = ours("example"), pa.array(["green tea"] * 50_000)
    tok.encode_batch(texts[:1])
    tracemalloc.start()
    try:
        assert len(tok.encode_batch(texts)) == len(texts)
        assert tracemalloc.get_traced_memory()[1] < len(texts)
    finally:
        tracemalloc.stop()


def test_a_batch_does_not_follow_later_changes_to_its_input():
    texts = [["green", "tea"], bytearray(b"black tea")]
    expected, batch = rows(ours("example").encode_batch(texts)), ours("example").encode_batch(texts)
    texts[0].clear()
    texts[1][:5] = b"white"
    texts.clear()
    assert rows(batch) == expected


class Frame:
    columns = ("text",)

    def __iter__(self):
        return iter(self.columns)


@pytest.mark.parametrize(
    ("texts", "pairs", "message"),
    [
        ("tea", None, "not str. For a single text use encode"),
        (None, None, "texts must be a list"),
        (["a"], "b", "pairs must be a list"),
        ({"text": ["a"]}, None, "a whole dict. Pass the one column"),
        (Frame(), None, "a whole Frame"),
        (pa.table({"text": ["a"]}), None, "a whole Table"),
        (["a", "b"], ["c"], "2 texts and 1 pairs"),
        (["a", None], None, r"texts\[1\]: it is None"),
        (pa.array(["a", None]), None, r"texts\[1\]: it is None"),
        (["a", "b"], ["c", float("nan")], r"pairs\[1\]: it is of type float"),
        ([("a", "b")], None, "second texts go in their own argument"),
        ([["a"], ["b", 7]], None, r"A word of texts\[1\] is of type int"),
        ([["a"], ["b", "c\udc00"]], None, r"word 1 of texts\[1\].*position 1 "),
        (["a", "b"], ["c", b"th\xe9"], r"pairs\[1\]: byte 2 is not UTF-8"),
        (pa.array([b"a", b"th\xe9"]), None, r"texts\[1\]: byte 2 is not UTF-8"),
    ],
)
def test_a_wrong_batch_is_explained(texts, pairs, message):
    with pytest.raises(EncodeError, match=message):
        ours("example").encode_batch(texts, pairs)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "it is None"), (7, "of type int"), (b"th\xe9", "byte 2"), ("a\ud83d", "position 1 ")],
    ids=ascii,
)
def test_a_wrong_text_is_explained(text, message):
    with pytest.raises(EncodeError, match=f"the text: .*{message}"):
        ours("example").encode(text)


@pytest.mark.parametrize("filler", ["a", "é", "茶", "🍵"])
def test_bytes_are_utf8_where_python_says_so(filler):
    """Long texts are checked in blocks, so each sequence is also laid across the edges of those."""
    leads = b"\x7f\x80\xbf\xc0\xc1\xc2\xdf\xe0\xe1\xec\xed\xee\xef\xf0\xf1\xf3\xf4\xf5\xff"
    seconds, tails = b"a\x80\x8f\x90\x9f\xa0\xbf\xc2", (b"", b"\x80", b"\xbf\xbf", b"\x80\x80\x80")
    tokenizer, width = ours("example"), len(filler.encode())
    places = (0, 2, 18, *range(62, 69), 130)
    for lead, second, tail, place, after in itertools.product(leads, seconds, tails, places, (0, 70)):
        before = filler * (place // width) + "a" * (place % width)
        text = before.encode() + bytes([lead, second]) + tail + filler.encode() * after
        try:
            expected = tokenizer.count(text.decode())
        except UnicodeDecodeError as error:
            with pytest.raises(EncodeError, match=f"byte {error.start} is not"):
                tokenizer.count(text)
        else:
            assert tokenizer.count(text) == expected


@pytest.mark.parametrize("threads", [1, 4])
def test_the_first_fault_of_a_long_batch_is_the_one_named(threads):
    texts = ["green tea " * 50_000 + "\ud83d"] * 3 + ["\ud83d"] * 99
    with pytest.raises(EncodeError, match=r"texts\[0\].*position 500000 "):
        ours("example").encode_batch(texts, threads=threads)


@pytest.mark.parametrize("text", ["th\udce9 vert", b"th\xe9 vert"], ids=ascii)
def test_invalid_text_can_be_replaced(text):
    found = ours("example").encode(text, replace_invalid=True)
    assert rows([found]) == rows([oracle("example").encode("th\ufffd vert")])
