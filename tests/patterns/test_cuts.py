"""Each cut that is called safe is tried in every short text, with the oracle finding the matches."""

import random
from functools import cache
from itertools import product

import pytest

from tests.differential.patterns import GPT2, realistic_pattern
from tests.patterns.generating import random_pattern
from tests.patterns.running import compiled, oracle
from tokenloom.errors import LoadError
from tokenloom.patterns import safe_cuts
from tokenloom.unicode.charset import contains


def cuts_at(cuts, text, position):
    before, after, then = text[position - 1], text[position], text[position + 1 : position + 2]
    return [
        cut
        for cut in cuts
        if contains(cut.before, ord(before))
        and contains(cut.after, ord(after))
        and (cut.then is None or (then and contains(cut.then, ord(then))))
    ]


def check_cuts(pattern, texts):
    """Returns how many cuts it tried."""
    cuts = safe_cuts(compiled(pattern).automaton)
    expected = oracle(pattern)
    spans = cache(lambda text: expected(text)[0])
    cuts_in = cache(lambda window: cuts_at(cuts, window, 1))
    tried = 0
    for text in texts if cuts else ():
        for position in range(1, len(text)):
            if not (found := cuts_in(text[position - 1 : position + 2])):
                continue
            (cut,) = found
            right = [(start + position, end + position) for start, end in spans(text[position:])]
            assert spans(text) == spans(text[:position]) + right, (pattern, text, position)
            inside = {index for span in spans(text) for index in range(*span)}
            assert (position - 1 in inside, position in inside) in cut.sides, (pattern, text, position)
            tried += 1
    return tried


def all_texts(alphabet, longest):
    return ["".join(chars) for length in range(2, longest + 1) for chars in product(alphabet, repeat=length)]


@pytest.mark.parametrize("seed", range(8))
def test_cuts_of_tokenizer_patterns_are_sound(seed):
    rng = random.Random(seed)
    longer = ["".join(rng.choices("aAsl'' \n\r\t 11/.\u0301中", k=10)) for _ in range(500)]
    pattern = realistic_pattern(rng).replace(r"\b", r"(?!\d)") if seed else GPT2
    assert check_cuts(pattern, all_texts("sA' \n1.", 4) + longer) > 100


def test_cuts_of_random_patterns_are_sound():
    rng = random.Random(1)
    texts = all_texts("ab \n", 4) + ["".join(rng.choices("aabbcsSk \nß1", k=8)) for _ in range(100)]
    with_cuts = 0
    for _ in range(500):
        pattern = random_pattern(rng, 1)
        try:
            automaton = compiled(pattern).automaton
        except LoadError:
            continue
        with_cuts += bool(automaton and check_cuts(pattern, texts))
    assert with_cuts > 100


@pytest.mark.parametrize(
    ("text", "is_safe"),
    [("a b", True), ("a1", True), ("1.", True), ("ab", False), (" a", False), ("'s", False)],
)
def test_gpt2_is_cut_where_one_expects(text, is_safe):
    assert bool(cuts_at(safe_cuts(compiled(GPT2).automaton), text, 1)) == is_safe


def test_a_cut_between_spaces_needs_the_next_character():
    cuts = safe_cuts(compiled(GPT2).automaton)
    assert cuts_at(cuts, "  a", 1)
    assert not cuts_at(cuts, "   ", 1)


@pytest.mark.parametrize("pattern", ["(?<=a)b", "^a", r"\ba", "a*", "a|(?=b)"])
def test_look_behind_and_empty_matches_give_no_cuts(pattern):
    assert safe_cuts(compiled(pattern).automaton) == []
