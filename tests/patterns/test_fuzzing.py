import random
from collections import Counter

import pytest

from tests.patterns.fuzzing import judge_backtracking, judge_mutated, judge_random


@pytest.mark.parametrize(
    ("trial", "count", "share_equal", "share_unsupported"),
    [(judge_random, 1200, 0.8, 0.06), (judge_mutated, 3000, 0.5, 0.06), (judge_backtracking, 200, 0.8, 0.1)],
)
def test_generated_patterns_match_or_are_refused_as_in_the_oracle(
    trial, count, share_equal, share_unsupported
):
    rng = random.Random(1)
    outcomes = Counter(trial(rng) for _ in range(count))
    assert outcomes["equal by automaton"] + outcomes["equal by backtracking"] > share_equal * count
    assert outcomes["declared unsupported"] < share_unsupported * count
