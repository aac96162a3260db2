"""Generated pipelines. `TOKENLOOM_SEEDS=5000` or `TOKENLOOM_SEEDS=500:900` chooses those of each kind."""

import json
import os

import pytest

from tests import shared_data
from tests.differential.comparison import build
from tests.differential.crossing import draw_crossed_case
from tests.differential.dense import draw_character_case, draw_dense_case
from tests.differential.edges import draw_edge_case
from tests.differential.mutants import draw_mutant_case
from tests.differential.optimizations import some_variants
from tests.differential.pipelines import draw_case
from tests.differential.reference import FIELDS, Outcome, Reference, attempt, fields_of
from tests.differential.scans import draw_scan_case
from tests.differential.shrinking import assert_exact


def each_seed(count):
    return pytest.mark.parametrize(
        "seed", range(*map(int, os.environ.get("TOKENLOOM_SEEDS", count).split(":")))
    )


@each_seed("200")
def test_generated_pipeline(seed):
    assert_exact(draw_case(seed), some_variants(seed))


@each_seed("200")
def test_edges_of_the_proofs(seed):
    assert_exact(draw_edge_case(seed), some_variants(seed))


@each_seed("100")
def test_dense_models_on_words_of_every_length(seed):
    assert_exact(draw_dense_case(seed), some_variants(seed))


@each_seed("40")
def test_merges_inside_and_across_characters(seed):
    assert_exact(draw_character_case(seed), some_variants(seed))


@each_seed("60")
def test_edges_of_the_scan(seed):
    assert_exact(draw_scan_case(seed), some_variants(seed))


@shared_data.needs_shared
@each_seed("20")
def test_real_files_crossed(seed):
    assert_exact(draw_crossed_case(seed), some_variants(seed))


@each_seed("200")
def test_mutated_file(seed):
    assert_exact(draw_mutant_case(seed), some_variants(seed))


@each_seed("100")
def test_a_saved_file_means_the_same_to_the_oracle(seed, tmp_path):
    case = (draw_case, draw_mutant_case)[seed % 2](seed)
    source = json.dumps(case.document)

    def answers(source):
        reference = Reference(source)
        encodings = (found for found in map(reference.encode, case.calls) if not isinstance(found, Outcome))
        names = [name for name in FIELDS if name != "tokens" or not reference.shared_ids]
        return [(fields_of(encoding, names), reference.decode(encoding.ids, True)) for encoding in encodings]

    expected = attempt(lambda: answers(source))
    if isinstance(expected, list) and expected:
        build(source).save(tmp_path / "tokenizer.json")
        assert answers((tmp_path / "tokenizer.json").read_text(encoding="utf-8")) == expected


def test_edge_cases_reach_every_shortcut():
    cases = [*map(draw_edge_case, range(30)), *map(draw_scan_case, range(12))]
    plans = [build(json.dumps(case.document))._core.program.shortcuts for case in cases]
    # Every plan starts with the same shortcuts, and then has one for each pattern.
    for shortcuts in zip(*plans, strict=False):
        assert sum(shortcut.why_not is None for shortcut in shortcuts) >= 5, shortcuts[0].name
