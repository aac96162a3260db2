"""Unigram scores must be read to the last bit as the oracle reads them, however they are spelled."""

import json
import random
from decimal import Decimal

import pytest
from tokenizers import Tokenizer

from tests.differential import documents as write
from tests.differential.comparison import build


def _spelling(rng, value):
    digits = rng.choice([15, 16, 17, 18, 19, 20, 21, 30])
    shift = rng.choice([0, 1, -3, 25, -25])
    forms = [repr(value), f"{value:.{digits}e}", f"{value:.{digits}E}", f"{Decimal(value):f}"]
    return rng.choice([*forms, f"{Decimal(value).scaleb(-shift):f}e{shift}"])


@pytest.mark.parametrize("scale", [10, 1e-7, 1e19, 1e25, 1e-300, 1e-312, 1e300])
def test_two_spellings_of_a_score_tie_or_not_as_in_the_oracle(scale):
    rng = random.Random(0)
    chars = [chr(0x4E00 + index) for index in range(2000)]
    entries = ['["b", 0]']
    for char in chars:
        value = -rng.random() * scale
        entries += [f'["{token}", {_spelling(rng, value)}]' for token in (char, char + "b")]
    source = json.dumps(write.document(write.unigram({}))).replace("[]", f"[{', '.join(entries)}]")
    texts = [char + "b" for char in chars]
    expected = [row.ids for row in Tokenizer.from_str(source).encode_batch(texts)]
    assert [row.ids for row in build(source).encode_batch(texts)] == expected
    # If both spellings were read as the nearest double, nearly every pair would tie and stay whole.
    assert {1, 2} == set(map(len, expected)) or scale < 1e-308
