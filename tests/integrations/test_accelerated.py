"""`accelerate` of a `tiktoken.Encoding` and of a `tokenizers.Tokenizer`, against the originals."""

import copy
import gc
import pickle
import weakref

import pytest
import tiktoken
import tokenizers

import tokenloom
from tests import loading

TEXTS = ["Hello world, in Kraków 👍", "", " a<|end|>b <|pad|><|end|>\n\n", "half \ud83d, whole \ud83d\udc4d"]
SPECIALS = [
    {},
    {"allowed_special": "all"},
    {"disallowed_special": ()},
    {"allowed_special": {"<|end|>"}},
    {"allowed_special": {"<|end|>", "<|other|>"}, "disallowed_special": ()},
    {"allowed_special": "all", "disallowed_special": {"world"}},
]
COPIES = [lambda same: same, copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def small_encoding():
    tokens = [bytes([byte]) for byte in range(256)] + [b"ll", b"He", b"Hell", b" w", b"or", b"<|", b"\n\n"]
    return tiktoken.Encoding(
        "small",
        pat_str=r" ?\p{L}+| ?[^\s\p{L}]+|\s+(?!\S)|\s+",
        mergeable_ranks={token: rank for rank, token in enumerate(tokens)},
        special_tokens={"<|end|>": 300, "<|pad|>": 270},
    )


def outcome(call, *arguments, **options):
    try:
        result = call(*arguments, **options)
    except Exception as error:
        return type(error)
    return result.tolist() if hasattr(result, "tolist") else result


@pytest.mark.parametrize("duplicate", COPIES)
def test_an_encoding_acts_the_same(duplicate):
    original = small_encoding()
    accelerated = duplicate(tokenloom.accelerate(original))
    assert isinstance(accelerated, tiktoken.Encoding)
    assert (repr(accelerated), accelerated.n_vocab) == (repr(original), original.n_vocab)
    calls = [("encode_ordinary", text, {}) for text in (*TEXTS, b"bytes", None)]
    calls += [("encode_ordinary_batch", texts, {}) for texts in (TEXTS, TEXTS[:3], [], [b"bytes"])]
    for options in SPECIALS:
        calls += [(name, text, options) for name in ("encode", "encode_to_numpy") for text in TEXTS]
        calls += [("encode_batch", texts, options) for texts in (TEXTS, TEXTS[:2], [])]
    calls += [("decode", [258, 300, 240], {}), ("decode", [299], {}), ("encode_single_token", "He", {})]
    for name, value, options in calls:
        expected, actual = (
            outcome(getattr(each, name), value, **options) for each in (original, accelerated)
        )
        assert actual == expected, (name, value, options)


def test_the_original_encoding_does_none_of_the_encoding():
    original = small_encoding()
    expected = original.encode(TEXTS[2], allowed_special="all")
    original._core_bpe = None
    assert tokenloom.accelerate(original).encode(TEXTS[2], allowed_special="all") == expected


def fields(encoding):
    names = "ids", "tokens", "offsets", "attention_mask", "type_ids", "word_ids"
    return [getattr(encoding, name) for name in names], list(map(fields, encoding.overflowing))


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_backend_acts_the_same_and_follows_edits(duplicate):
    original = tokenizers.Tokenizer.from_file(str(loading.EXAMPLE))
    original.enable_truncation(6, stride=1)
    original.enable_padding(direction="left", pad_id=3, pad_to_multiple_of=4)
    accelerated = duplicate(tokenloom.accelerate(original))
    assert type(accelerated) is tokenizers.Tokenizer
    assert accelerated.to_str() == original.to_str()
    assert not isinstance(accelerated.encode("tea"), tokenizers.Encoding)

    def results(tokenizer):
        rows = [*tokenizer.encode_batch(TEXTS[:3]), tokenizer.encode(["a", "b"], is_pretokenized=True)]
        tokenizer.no_truncation()
        rows.append(tokenizer.post_process(tokenizer.encode("Hello"), tokenizer.encode("world")))
        tokenizer.add_tokens(["<|end|>"])
        rows.append(tokenizer.encode(TEXTS[2], TEXTS[0]))
        fast = [row.ids for row in tokenizer.encode_batch_fast(TEXTS[:3])]
        return list(map(fields, rows)), fast, tokenizer.decode_batch(fast)

    assert results(accelerated) == results(original)
    stream = tokenizers.decoders.DecodeStream()
    assert "".join(stream.step(accelerated, id) or "" for id in original.encode("Hello").ids[-1:]) == "Hello"


def test_a_backend_that_is_dropped_is_freed():
    dropped = weakref.ref(vars(tokenloom.accelerate(loading.oracle("example")))["_tokenloom"])
    gc.collect()
    assert dropped() is None
