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
    assert not result.no_mask
