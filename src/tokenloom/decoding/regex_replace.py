"""Replace with a regular expression."""

from tokenloom.patterns import compile_pattern, for_kernel
from tokenloom.spec.record import Pattern
from tokenloom.unicode.charset import contains


class RegexReplace:
    """A step that can also work on a token which arrives in parts."""

    def __init__(self, pattern: Pattern, content: str) -> None:
        # Few decoders have a pattern, and the others should not pay for importing its parser.
        from tokenloom.patterns.context import context_length

        matcher = compile_pattern(pattern)
        self._matcher, self._touched = for_kernel(matcher), matcher.touched
        self._content = content.encode()
        self.context_length = context_length(pattern)

    def last_cut(self, text: str) -> int:
        """The place after the last character that no match can hold, or 0. No match spans such a place."""
        places = range(len(text), 0, -1)
        return next((at for at in places if not contains(self._touched, ord(text[at - 1]))), 0)

    def apply(self, text: str, before: str = "", after: str | None = None) -> str:
        """Replace in a token, or in a part of one between two cuts. `after` is None where the token ends."""
        data = before.encode()
        start = len(data)
        data += text.encode()
        end = len(data)
        data += (after or "").encode()
        found = self._matcher.find_all(data) if data else []
        kept = []
        # An empty match at a cut belongs to the part after it.
        for match_start, match_end in zip(found[::2], found[1::2], strict=True):
            if start <= match_start < end + (after is None):
                kept.append(data[start:match_start])
                start = match_end
        return self._content.join((*kept, data[start:end])).decode()
