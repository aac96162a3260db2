import collections

from tests.formats.fuzzing import try_mutant


def test_a_mutated_file_gives_a_tokenizer_or_a_clear_error(tmp_path):
    outcomes = collections.defaultdict(set)
    for seed in range(1000):
        try:
            kind, outcome = try_mutant(seed, tmp_path / "tokenizer.json")
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        outcomes[kind].add(outcome)
    # Mutations that were all refused, or all harmless, would test little.
    assert all({"encodes", "refused"} <= seen for seen in outcomes.values())
