"""Every real template, beside transformers."""

import pytest

from tests import shared_data
from tests.chat import survey

TEMPLATES = survey.templates()
NO_SECOND_HEADER = (
    "llamacpp-deepseek-ai-deepseek-r1-distill-llama-8b",
    "llamacpp-deepseek-ai-deepseek-r1-distill-qwen-32b",
    "trl-deepseek_r1_distill",
    "zoo-deepseek-v3",
)

pytestmark = shared_data.needs_shared


@pytest.mark.parametrize("name", TEMPLATES)
def test_text_ids_and_mask(name):
    result = survey.survey(TEMPLATES[name])
    assert not result.faults
    # They write no header before a second round of calls, so nothing shows where the model's part starts.
    lacks_a_header = name in NO_SECOND_HEADER
    assert [reason.split(":")[0] for reason in result.no_mask] == ["two rounds of calls"] * lacks_a_header
