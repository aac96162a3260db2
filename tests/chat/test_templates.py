"""Every real template, beside transformers."""

import pytest

from tests import shared_data
from tests.chat import survey

TEMPLATES = survey.templates()

pytestmark = shared_data.needs_shared


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_ids_and_mask(name):
    result = survey.survey(TEMPLATES[name])
    assert not result.faults
    # It writes no header before a second round of calls, so nothing shows where the model's part starts.
    lacks_a_header = name == "llamacpp-deepseek-ai-deepseek-r1-distill-qwen-32b"
    assert [reason.split(":")[0] for reason in result.no_mask] == ["two rounds of calls"] * lacks_a_header
