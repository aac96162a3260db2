"""Replace with a regular expression."""

from tokenloom.spec.record import Pattern


class RegexReplace:
    def __init__(self, pattern: Pattern, content: str) -> None:
        # Few decoders have a pattern, and the others should not pay for importing the pattern compiler.
        from tokenloom.compiler.matchers import kernel_matcher

        self._matcher = kernel_matcher(pattern)
        self.content = content

    def apply(self, token: str) -> str:
        if not token:
            return token
        data = token.encode()
        edges = [0, *self._matcher.find_all(data), len(data)]
        kept = (data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        return self.content.encode().join(kept).decode()
