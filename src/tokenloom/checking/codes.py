"""The codes of findings. Users store them, so one is never renamed or given another meaning."""

import difflib
from collections.abc import Iterable

from tokenloom.errors import TokenloomError

CODES = (
    "not-a-tokenizer",
    "unreadable-file",
    "invalid-field",
    "malformed-file",
    "custom-splitter",
    "inexact-format",
    "bad-merge",
    "no-vocabulary",
    "empty-vocabulary",
    "damaged-vocabulary",
    "dropped-text",
    "unencodable-text",
    "missing-bytes",
    "unused-unknown-token",
    "removed-text",
    "wrong-split-pattern",
    "wrong-decoder",
    "stored-truncation",
    "stored-padding",
    "stored-dropout",
    "wrong-declared-id",
    "shared-id",
    "unmatched-special-token",
    "spellable-special-token",
    "wrong-template-id",
    "template-omits-text",
    "doubled-bos",
    "token-only-in-config",
    "token-only-in-file",
    "conflicting-flags",
    "conflicting-template",
    "transformers-differs",
    "missing-role-token",
    "wrong-role-id",
    "id-past-embeddings",
    "no-pad-token",
    "pad-is-eos",
    "placeholder-length",
    "remote-code",
    "needs-transformers-5",
    "no-chat-template",
    "chat-template-fails",
    "chat-doubles-bos",
    "turn-end-not-eos",
    "chat-token-missing",
    "chat-drops-message",
    "chat-drops-tools",
    "chat-prints-python",
    "chat-ignores-generation-prompt",
    "chat-loses-newline",
    "corpus-refused",
    "corpus-dropped",
    "corpus-unknown",
    "corpus-changed",
)


def named(codes: str | Iterable[str], with_choices: bool = False) -> list[str]:
    """Codes as users type them: in any case, and perhaps several in one string between commas."""
    typed = [codes] if isinstance(codes, str) or not isinstance(codes, Iterable) else codes
    words = [word for item in typed for word in str(item).lower().replace("_", "-").replace(",", " ").split()]
    for word in words:
        if (code := word.partition("=")[0] if with_choices else word) not in CODES:
            close = difflib.get_close_matches(code, CODES, n=1)
            hint = f"Did you mean {close[0]}?" if close else "Each finding shows its code in brackets."
            raise TokenloomError(f"No finding has the code {code!r:.60}. {hint}")
    return words
