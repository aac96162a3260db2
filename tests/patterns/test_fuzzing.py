import random
from collections import Counter

import pytest

from tests.patterns.fuzzing import judge_backtracking, judge_mutated, judge_random


@pytest.mark.parametrize(
    ("trial", "count", "share_equal"),
    [(judge_random, 1200, 0.8), (judge_mutated, 3000, 0.5), (judge_backtracking, 200, 0.8)],
)
def test_generated_patterns_match_or_are_refused_as_in_the_oracle(trial, count, share_equal):
    rng = random.Random(1)
    outcomes = Counter(trial(rng) for _ in range(count))
    assert outcomes["equal by automaton"] + outcomes["equal by backtracking"] > share_equal * count
    assert outcomes["declared unsupported"] < 0.06 * count
