"""The table of rules, and the codes of findings. Users store codes, so one never changes its meaning."""

import difflib
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from tokenloom.checking import corpus, lenient_load
from tokenloom.checking.finding import Diagnostic
from tokenloom.checking.rules import (
    chat_template,
    config_conflicts,
    coverage,
    eos,
    hf_class,
    ids,
    length,
    older_files,
    padding,
    pipeline,
    portability,
    post_processor,
    roles,
    specials,
    template_copies,
)
from tokenloom.errors import TokenloomError


class Rule(NamedTuple):
    codes: tuple[str, ...]
    """All that it can report."""
    run: Callable[[Any], Iterable[Diagnostic]]
    """Takes a LoadedContext if it needs a vocabulary, and else any Context."""
    needs_vocabulary: bool = True


RULES = (
    Rule(("wrong-pre-tokenizer",), pipeline.space_mark),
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
    Rule(("wrong-class", "transformers-differs"), hf_class.check),
    Rule((older_files.CODE,), older_files.check),
    Rule(("missing-role-token",), roles.missing_tokens),
    Rule(("wrong-role-id",), roles.model_ids),
    Rule(("id-past-embeddings",), roles.embeddings),
    Rule(("wrong-declared-id",), ids.ids_among_bytes, needs_vocabulary=False),
    Rule(("invalid-field",), roles.mistyped_numbers, needs_vocabulary=False),
    Rule(padding.CODES, padding.check, needs_vocabulary=False),
    Rule(length.CODES, length.check, needs_vocabulary=False),
    Rule(("remote-code",), portability.remote_code, needs_vocabulary=False),
    Rule(("needs-transformers-5",), portability.newest_only, needs_vocabulary=False),
    Rule(("conflicting-chat-templates",), template_copies.check, needs_vocabulary=False),
    Rule(chat_template.CODES, chat_template.check, needs_vocabulary=False),
    Rule(("no-chat-template", "turn-end-not-eos"), eos.without_template, needs_vocabulary=False),
)
"""In the order in which `repair` makes their fixes."""

CODES = frozenset().union(lenient_load.CODES, corpus.CODES, *(rule.codes for rule in RULES))

_COVERAGE = ("dropped-text", "unencodable-text", "missing-bytes", "unused-unknown-token")
_STOPS = ("turn-end-not-eos", "call-end-not-eos", "chat-answer-not-closed")
_COPY_AN_ID = ("wrong-template-id", "wrong-role-id", *_STOPS)

SYMPTOMS = {
    "chat-token-missing": ("chat-answer-not-closed",),
    "wrong-pre-tokenizer": (
        *_COVERAGE,
        "wrong-split-pattern",
        "wrong-decoder",
        "wrong-class",
        "transformers-differs",
    ),
}
"""By a cause, the findings that only restate it. They are not reported beside it."""

FIXED_FIRST = {
    "wrong-pre-tokenizer": ("remote-code", older_files.CODE),
    "wrong-split-pattern": ("transformers-differs", "remote-code", older_files.CODE),
    "damaged-vocabulary": (older_files.CODE,),
    "wrong-declared-id": (*_COPY_AN_ID, older_files.CODE),
    "shared-id": _COPY_AN_ID,
    "wrong-class": ("missing-role-token", "token-only-in-config", "wrong-role-id"),
    "pad-is-ordinary": ("token-only-in-config",),
    "chat-token-missing": _STOPS,
    older_files.CODE: _COVERAGE,
}
"""By a cause, the findings whose fixes would build on it or cover it up. They have none while it stands."""


def without_symptoms(found: list[Diagnostic]) -> list[Diagnostic]:
    """Clearing a finding must not hide its cause."""
    hidden = {code for one in found for code in SYMPTOMS.get(one.code, ())}
    causes = {code: one.code for one in found for code in FIXED_FIRST.get(one.code, ())}
    return [
        replace(
            one, fixes=(), advice=f"First settle {causes[one.code]}, which may be the cause. {one.advice}"
        )
        if one.fixes and one.code in causes
        else one
        for one in found
        if one.code not in hidden
    ]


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
