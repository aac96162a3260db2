"""Patterns between the dialect of tiktoken, which is Rust's fancy-regex, and that of tokenizer.json.

The two read most patterns alike. What they read differently is rewritten, or refused.
"""

import re
from collections.abc import Iterator

from tokenloom.errors import LoadError
from tokenloom.limits import MAX_PATTERN_LENGTH
from tokenloom.wording import quoted

_ESCAPE = r"\\(?:[pPxu]\{[^{}]*\}|[pP].|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_OUTSIDE = re.compile(
    rf"{_ESCAPE}|\[\^?\]?|\(\?(?:P?<\w+>|<?[=!]|>|[a-zA-Z-]*[:)])|\{{(?:\d+,?\d*|,\d+)\}}[+?]?|.", re.DOTALL
)
_INSIDE = re.compile(rf"{_ESCAPE}|\[:\^?\w+:\]|\[\^?\]?|--|~~|.", re.DOTALL)

_WORD_CHARS = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200c}\x{200d}"
_WORD = f"[{_WORD_CHARS}]"
_CLASSES = {r"\w": _WORD, r"\W": f"[^{_WORD_CHARS}]"}
_TO_ONIGURUMA = _CLASSES | {
    "^": r"\A",
    "$": r"\z",
    r"\b": f"(?:(?<={_WORD})(?!{_WORD})|(?<!{_WORD})(?={_WORD}))",
    r"\B": f"(?:(?<={_WORD})(?={_WORD})|(?<!{_WORD})(?!{_WORD}))",
}
_TO_TIKTOKEN = {"^": r"(?<![^\n])", "$": r"(?![^\n])", r"\Z": r"(?=\n?\z)"}


def to_oniguruma(pattern: str) -> str:
    return _rewritten(pattern, from_tiktoken=True)


def to_tiktoken(pattern: str) -> str:
    return _rewritten(pattern, from_tiktoken=False)


def _rewritten(pattern: str, *, from_tiktoken: bool) -> str:
    if len(pattern) > MAX_PATTERN_LENGTH:
        raise LoadError(f"the split pattern is above the limit of {MAX_PATTERN_LENGTH:,} characters.")
    words: list[str] = []
    openings: list[int] = []
    atom = 0
    """Where in `words` the part starts that a repeat would apply to."""
    for word, in_class in _words(pattern):
        if _has_no_equal(word, in_class):
            raise LoadError(
                f"the split pattern has {quoted(word)}, which tiktoken and tokenizer.json read differently.",
                hint="Write the pattern without it.",
            )
        if word.startswith("{") and len(word) > 1:
            if word.endswith("+") and words:
                # Possessive in tiktoken, and a repeat of the repeat in Oniguruma.
                words[atom] = ("(?>" if from_tiktoken else "(?:") + words[atom]
                word = word[:-1] + (")" if from_tiktoken else ")+")
            elif word.endswith("?") and "," not in word and words:
                # Lazy, which changes nothing, in tiktoken, and optional in Oniguruma.
                words[atom] = "(?:" + words[atom]
                word = word[:-1] + (")" if from_tiktoken else ")?")
        elif word[0] == "[" or (not in_class and word[0] == "(" and word[-1] != ")"):
            openings.append(len(words))
        elif word == ("]" if in_class else ")"):
            atom = openings.pop() if openings else 0
        else:
            atom = len(words)
        if from_tiktoken:
            word = (_CLASSES if in_class else _TO_ONIGURUMA).get(word) or _respelled(word)
        elif not in_class:
            word = _TO_TIKTOKEN.get(word, word)
        words.append(word)
    return "".join(words)


def _words(pattern: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is inside brackets."""
    depth = at = 0
    while found := (_INSIDE if depth else _OUTSIDE).match(pattern, at):
        word, at = found[0], found.end()
        yield word, depth > 0
        depth += (word[0] == "[") - (word == "]" and depth > 0)


def _has_no_equal(word: str, in_class: bool) -> bool:
    if in_class:
        return word in ("--", "~~") or word.startswith("[:")
    flags = re.fullmatch(r"\(\?([a-zA-Z-]*)[:)]", word)
    return word in (r"\<", r"\>") or bool(flags and flags[1].strip("i-"))


def _respelled(word: str) -> str:
    if word.startswith("(?P<"):
        return "(?<" + word[4:]
    if re.fullmatch(r"\\[pP].", word):
        return f"{word[:2]}{{{word[2]}}}"
    if found := re.fullmatch(r"\\(?:x([89a-fA-F].)|u\{(.*)\}|U(.{8}))", word):
        return rf"\x{{{found[1] or found[2] or found[3]}}}"
    return word
