"""Real files. `TOKENLOOM_EXHAUSTIVE=1` takes every variant and longer slices of the corpora."""

import os
import random

import pytest

from tests import shared_data
from tests.differential.cases import Call
from tests.differential.comparison import OPTIMIZATIONS, assert_none, source_differences

EXHAUSTIVE = bool(os.environ.get("TOKENLOOM_EXHAUSTIVE"))


def zoo_calls():
    tricky = shared_data.tricky_texts()
    count, length = (12, 20_000) if EXHAUSTIVE else (3, 500)
    slices = [text[:length] for name in shared_data.CORPORA for text in shared_data.corpus_slice(name, count)]
    calls = [Call(text) for text in tricky + slices]
    rng = random.Random(0)
    for first, second in (rng.sample(tricky, 2) for _ in range(5)):
        calls += [Call(first, second), Call(first.split()), Call(first, special=False, split_special=True)]
    return calls


@shared_data.needs_shared
@pytest.mark.parametrize("name", shared_data.zoo_names())
def test_zoo_file(name):
    source = (shared_data.zoo(name) / "tokenizer.json").read_text(encoding="utf-8")
    assert_none(
        source_differences(source, zoo_calls(), variants=OPTIMIZATIONS if EXHAUSTIVE else ["default"])
    )
