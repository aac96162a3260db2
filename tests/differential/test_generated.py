"""Generated pipelines. `TOKENLOOM_SEEDS=20000` or `TOKENLOOM_SEEDS=500:900` chooses those of a long run."""

import os

import pytest

from tests.differential.comparison import differences
from tests.differential.pipelines import draw_case
from tests.differential.shrinking import shrink

SEEDS = range(*map(int, os.environ.get("TOKENLOOM_SEEDS", "200").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_pipeline(seed):
    case = draw_case(seed)
    if difference := next(differences(case), None):
        small = shrink(case, difference)
        pytest.fail(f"{next(differences(small), difference)}\n{small!r:.3000}", pytrace=False)
