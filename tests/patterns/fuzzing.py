"""Generated patterns against the oracle. A long run: `python -m tests.patterns.fuzzing SEED SECONDS`."""

import random
import sys
import time
from collections import Counter

from tests.patterns.dialect import PATTERNS
from tests.patterns.generating import mutated_pattern, random_pattern, random_text
from tests.patterns.running import backtracking, compiled, disagreement, oracle
from tokenloom.errors import EncodeError, LoadError

SEEDS = [pattern for patterns in PATTERNS.values() for pattern in patterns]


def judge(pattern, rng, build=compiled):
    """Says what became of a pattern, and raises AssertionError if that is wrong."""
    expected = oracle(pattern)
    try:
        matcher = build(pattern)
    except LoadError as error:
        if expected is None:
            return "refused by both"
        assert "cannot run exactly" in str(error), f"the oracle accepts {pattern!r}: {error}"
        return "declared unsupported"
    assert expected, f"the oracle refuses {pattern!r}"
    texts = sorted((random_text(rng, pattern) for _ in range(20)), key=len)
    found = disagreement(matcher, expected, texts)
    assert not found, f"{pattern!r}: {found}"
    return "equal by automaton" if matcher.automaton else "equal by backtracking"


def judge_random(rng):
    return judge(random_pattern(rng, rng.choice([1, 2])), rng)


def judge_mutated(rng):
    return judge(mutated_pattern(rng, SEEDS), rng)


def judge_backtracking(rng):
    """Any pattern may be part of one that is too large for an automaton."""
    return judge(random_pattern(rng, rng.choice([1, 2])), rng, backtracking)


def main(seed, seconds):
    rng, wrong = random.Random(seed), 0
    for trial in (judge_random, judge_mutated, judge_backtracking):
        outcomes = Counter()
        deadline = time.monotonic() + seconds / 3
        while time.monotonic() < deadline:
            try:
                outcomes[trial(rng)] += 1
            except (AssertionError, EncodeError) as error:
                outcomes["wrong"] += 1
                print(error)
            except BaseException as error:
                # The oracle's panic is no Exception, and its class cannot be imported.
                if type(error).__name__ != "PanicException":
                    raise
                outcomes["the oracle gives up"] += 1
        print(trial.__name__, outcomes.total(), dict(outcomes))
        wrong += outcomes["wrong"]
    raise SystemExit(wrong > 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
