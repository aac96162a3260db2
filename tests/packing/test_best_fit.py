"""Rows hold every chat once, and are full."""

import random

import pytest
from hypothesis import given, settings, strategies

from tokenloom.packing.best_fit import best_fit


@settings(derandomize=True, max_examples=150)
@given(strategies.lists(strategies.integers(1, 40), max_size=60), strategies.integers(40, 500))
def test_every_chat_is_in_one_row_and_no_two_rows_could_be_one(lengths, row_length):
    rows = best_fit(lengths, row_length)
    assert sorted(index for row in rows for index in row) == list(range(len(lengths)))
    filled = sorted(sum(lengths[index] for index in row) for row in rows)
    assert all(0 < size <= row_length for size in filled)
    assert len(filled) < 2 or filled[0] + filled[1] > row_length


@pytest.mark.parametrize(
    ("shortest", "longest", "row_length"), [(100, 200, 512), (100, 200, 1024), (30, 60, 256), (20, 900, 2048)]
)
def test_short_chats_fill_97_percent_even_if_they_are_alike(shortest, longest, row_length):
    lengths = random.Random(0).choices(range(shortest, longest), k=1000)
    assert sum(lengths) / (len(best_fit(lengths, row_length)) * row_length) >= 0.97
