"""A plain runner of the tables, and the oracle's matches to compare with."""

from bisect import bisect_right
from itertools import accumulate

from tokenizers import Regex, normalizers, pre_tokenizers

from tokenloom.patterns import Matcher, compile_pattern
from tokenloom.patterns.automaton import EMPTY_MATCH, EVENT_BITS, MATCH_ENDS, MATCH_STARTS
from tokenloom.patterns.fallback import backtracking_finder
from tokenloom.patterns.parser import parse
from tokenloom.patterns.resolve import resolve
from tokenloom.spec.record import Pattern
from tokenloom.unicode.charset import EVERYTHING, contains

MARK = "\U000f0000"


def compiled(pattern):
    return compile_pattern(Pattern(pattern, is_regex=True))


def backtracking(pattern):
    return Matcher(
        None, backtracking_finder(pattern, resolve(parse(pattern))), "the test asks for none", EVERYTHING
    )


def class_of(automaton, char):
    return automaton.range_classes[bisect_right(automaton.range_starts, ord(char)) - 1]


def run_tables(automaton, text):
    symbols, past = [], 0
    for index in [*(class_of(automaton, char) for char in text), automaton.class_count]:
        past, symbol = divmod(automaton.behind[past * (automaton.class_count + 1) + index], 1 << 16)
        symbols.append(symbol)
    futures = [0]
    for symbol in reversed(symbols):
        futures.append(automaton.ahead[futures[-1] * automaton.symbol_count + symbol])
    spans, state, start = [], 0, None
    for position, future in enumerate(reversed(futures[1:])):
        state, events = divmod(automaton.walk[state * automaton.future_count + future], 1 << EVENT_BITS)
        if events & MATCH_ENDS:
            assert start is not None
            spans.append((start, position))
            start = None
        if events & EMPTY_MATCH:
            assert start is None
            spans.append((position, position))
        if events & MATCH_STARTS:
            assert start is None
            start = position
    assert start is None
    return spans


def run_find(find, text):
    char_at = {
        offset: index for index, offset in enumerate(accumulate((len(c.encode()) for c in text), initial=0))
    }
    edges = [char_at[offset] for offset in find(text.encode())]
    return list(zip(edges[::2], edges[1::2], strict=True))


def matches(matcher, text):
    return run_tables(matcher.automaton, text) if matcher.automaton else run_find(matcher.find, text)


def observed(text, spans):
    """What the oracle shows of its matches: those that are not empty, and the text with each one marked."""
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    gaps = [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return [span for span in spans if span[0] < span[1]], MARK.join(gaps)


def oracle(pattern, is_regex=True):
    """A function from a text to what `observed` should give, or None if the oracle refuses the pattern."""
    try:
        regex = Regex(pattern) if is_regex else pattern
    except Exception:
        return None
    split = pre_tokenizers.Split(regex, "removed", invert=True)
    replace = normalizers.Replace(regex, MARK)
    return lambda text: ([span for _, span in split.pre_tokenize_str(text)], replace.normalize_str(text))


def disagreement(matcher, expected, texts):
    """Describes the first text on which a matcher is not the oracle, if there is one."""
    for text in texts:
        spans = matches(matcher, text)
        if observed(text, spans) != expected(text):
            return f"on {text!r}, {observed(text, spans)} should be {expected(text)}"
        if not all(contains(matcher.touched, ord(char)) for start, end in spans for char in text[start:end]):
            return f"on {text!r}, a match holds a character that is not among the touched"
    return None
