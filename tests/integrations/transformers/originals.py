"""transformers' own tokenizers, which give the expected values, and the comparison with accelerated ones."""

import copy
import functools

import pytest

import tokenloom
from tests import loading, shared_data

transformers = pytest.importorskip("transformers")

FIELDS = (
    "ids",
    "tokens",
    "offsets",
    "word_ids",
    "sequence_ids",
    "type_ids",
    "special_tokens_mask",
    "n_sequences",
)
WORDS = "[PAD] [UNK] [CLS] [SEP] [MASK] tea Tea is served at four ##s short two and a line , ."
TEXTS = [
    "Tea is served at four o'clock, in Kraków and 東京.",
    "",
    " two  spaces\tand a\nline ",
    "def f(x):\n    return x ** 2  # squared, then........ returned 👍",
    "short",
]


def fresh(name):
    folder = loading.EXAMPLE.parent if name == "example" else shared_data.zoo(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    if tokenizer.pad_token is None:
        tokenizer.pad_token = tokenizer.eos_token
    return tokenizer


def both(name):
    original = fresh(name)
    return original, tokenloom.accelerate(original)


shared = functools.cache(both)


def small_bert(cls=None, **options):
    words = WORDS.split()
    vocabulary = {word: id for id, word in enumerate(words)}
    original = (cls or transformers.BertTokenizer)(vocabulary, do_lower_case=True, **options)
    return original, tokenloom.accelerate(original)


def outcome(result):
    """All that a BatchEncoding tells, as plain values."""
    data = [(key, type(value), getattr(value, "dtype", None), _plain(value)) for key, value in result.items()]
    rows = [{field: getattr(row, field) for field in FIELDS} for row in result.encodings or ()]
    return data, rows, result.n_sequences


def assert_same(pair, *texts, **options):
    expected, actual = (outcome(tokenizer(*copy.deepcopy(texts), **options)) for tokenizer in pair)
    assert actual == expected


def _plain(value):
    if getattr(value, "dtype", None) == object:  # noqa: E721  (a dtype equals the type)
        return [row.tolist() for row in value]
    return value.tolist() if hasattr(value, "tolist") else value
