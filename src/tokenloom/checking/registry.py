"""The table of rules, and the codes of findings. Users store codes, so one never changes its meaning."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tokenloom.checking import corpus, lenient_load
from tokenloom.checking.finding import Diagnostic
from tokenloom.checking.rules import (
    chat_template,
    config_conflicts,
    coverage,
    eos,
    hf_class,
    ids,
    pipeline,
    portability,
    post_processor,
    roles,
    specials,
)
from tokenloom.errors import TokenloomError


class Rule(NamedTuple):
    codes: tuple[str, ...]
    """All that it can report."""
    run: Callable[[Any], Iterable[Diagnostic]]
    """Takes a LoadedContext if it needs a vocabulary, and else any Context."""
    needs_vocabulary: bool = True


RULES = (
    Rule(coverage.CODES, coverage.check),
    Rule(("wrong-declared-id",), ids.declared_ids),
    Rule(("shared-id",), ids.shared_ids),
    Rule(("wrong-template-id", "template-omits-text"), post_processor.template_ids),
    Rule(("wrong-template-id",), post_processor.padding_id),
    Rule(("doubled-bos",), post_processor.doubled_bos),
    Rule(("wrong-split-pattern",), pipeline.split_pattern),
    Rule(("wrong-decoder",), pipeline.decoder),
    Rule(("stored-truncation", "stored-padding", "stored-dropout"), pipeline.stored_settings),
    Rule(("unmatched-special-token",), specials.unmatched),
    Rule(("spellable-special-token",), specials.spellable),
    Rule(("token-only-in-config", "token-only-in-file", "conflicting-flags"), config_conflicts.added_tokens),
    Rule(("conflicting-template",), config_conflicts.bos_and_eos),
    Rule(("transformers-differs",), hf_class.check),
    Rule(("missing-role-token",), roles.missing_tokens),
    Rule(("wrong-role-id",), roles.model_ids),
    Rule(("id-past-embeddings",), roles.embeddings),
    Rule(("wrong-declared-id",), ids.ids_among_bytes, needs_vocabulary=False),
    Rule(("invalid-field",), roles.mistyped_numbers, needs_vocabulary=False),
    Rule(("no-pad-token", "pad-is-eos"), roles.padding, needs_vocabulary=False),
    Rule(("placeholder-length",), portability.placeholder_length, needs_vocabulary=False),
    Rule(("remote-code",), portability.remote_code, needs_vocabulary=False),
    Rule(("needs-transformers-5",), portability.newest_only, needs_vocabulary=False),
    Rule(chat_template.CODES, chat_template.check, needs_vocabulary=False),
    Rule(("no-chat-template", "turn-end-not-eos"), eos.without_template, needs_vocabulary=False),
)
"""In the order in which `repair` makes their fixes."""

CODES = frozenset().union(lenient_load.CODES, corpus.CODES, *(rule.codes for rule in RULES))


def parse_codes(codes: str | Iterable[str], with_choices: bool = False) -> list[str]:
    """Codes as users type them: in any case, and perhaps several in one string between commas."""
    typed = [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else codes
    words = [word for item in typed for word in str(item).lower().replace("_", "-").replace(",", " ").split()]
    for word in words:
        if (code := word.partition("=")[0] if with_choices else word) not in CODES:
            close = difflib.get_close_matches(code, CODES, n=1)
            hint = f"Did you mean {close[0]}?" if close else "Each finding shows its code in brackets."
            raise TokenloomError(f"No finding has the code {code!r:.60}.", hint=hint)
    return words
