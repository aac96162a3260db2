import json

import pytest

from tests.differential.comparison import assert_none, differences
from tests.differential.examples import EXAMPLES
from tests.differential.reference import Outcome, Reference, attempt

each_example = pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)


def reference_answer(example):
    reference = attempt(lambda: Reference(json.dumps(example.case.document)))
    if isinstance(reference, Outcome):
        return reference
    if example.aspect == "decode":
        return reference.decode(example.case.rows[0], skip_special=True)
    encoding = reference.encode(example.case.calls[0])
    if isinstance(encoding, Outcome):
        return encoding
    if example.aspect == "overflowing":
        return [window.ids for window in encoding.overflowing]
    return getattr(encoding, example.aspect)


@each_example
def test_the_oracle_behaves_as_the_example_says(example):
    assert reference_answer(example) == example.expected


@each_example
def test_we_behave_as_the_oracle(example):
    assert_none(differences(example.case))
