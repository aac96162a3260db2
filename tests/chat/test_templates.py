"""Every real template, beside transformers."""

import functools

import pytest

from tests import shared_data
from tests.chat import survey

TEMPLATES = survey.templates()

pytestmark = shared_data.needs_shared


@functools.cache
def result_of(name):
    return survey.survey(TEMPLATES[name])


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_ids_and_mask(name):
    result = result_of(name)
    assert not result.faults
    # It writes no header before a second round of calls, so nothing shows where the model's part starts.
    lacks_a_header = name == "llamacpp-deepseek-ai-deepseek-r1-distill-qwen-32b"
    assert [reason for reason in result.no_mask if not reason.startswith("answer first")] == (
        result.no_mask[:1] if lacks_a_header else []
    )
