"""Damaged files that the oracle loads all the same. They must be read as it reads them."""

import json
import re

from tokenizers import Tokenizer

from tests.differential.cases import Call, Case
from tests.differential.documents import SEQUENCE_FIELDS, flattened
from tests.differential.reference import Outcome, attempt
from tests.formats.fuzzing import mutant
from tokenloom import _kernel


def draw_mutant_case(seed):
    for number in range(4 * seed, 4 * seed + 400):
        _, data, texts = mutant(number)
        document = attempt(lambda data=data: _loaded(data.decode()))
        if not isinstance(document, Outcome) and not _is_huge(document):
            return Case(document, [*map(Call, texts), Call(texts[0][:30], texts[1][:30])])
    raise AssertionError("The oracle loads no mutant.")


def _loaded(source):
    document = json.loads(source)
    model = document["model"]
    # The oracle ends the process if taking the prefix off a merge's right side cuts a character.
    if prefix := model.get("continuing_subword_prefix"):
        for merge in model.get("merges", ()):
            right = merge.partition(" ")[2] if isinstance(merge, str) else merge[1]
            right.encode()[len(prefix.encode()) :].decode()
    # It also reads a list as a component's fields in order, which we refuse.
    if any(isinstance(link, list) for role in SEQUENCE_FIELDS for link in flattened(document, role)):
        return Outcome.UNDEFINED
    Tokenizer.from_str(source)
    return document


def _is_huge(document):
    """Such an id is past our limit, and padding to such a length exhausts the oracle's memory."""
    vocabulary = document["model"]["vocab"]
    has_huge_id = isinstance(vocabulary, dict) and max(vocabulary.values(), default=0) >= _kernel.ID_BOUND
    return has_huge_id or bool(re.search(r"\d{5}", json.dumps(document.get("padding"))))
