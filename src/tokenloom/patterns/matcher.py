"""From a pattern to the means of finding its matches."""

from collections.abc import Callable
from functools import lru_cache

from tokenloom import _kernel, limits
from tokenloom.patterns.alphabet import chars_of, partition
from tokenloom.patterns.automaton import EMPTY_MATCH, Automaton
from tokenloom.patterns.budget import Budget, NoAutomatonError
from tokenloom.patterns.cursor import too_large
from tokenloom.patterns.dfa import build_tables
from tokenloom.patterns.minimize import minimize
from tokenloom.patterns.nfa import build_nfa
from tokenloom.patterns.tree import Chars, Choice, Node, Repeat, Text
from tokenloom.spec.record import Pattern, Record
from tokenloom.unicode.charset import EVERYTHING, CharSet


class Matcher(Record, frozen=True):
    """Has either an automaton or `find`. Neither finds a match in the empty text."""

    automaton: Automaton | None
    find: Callable[[bytes], list[int]] | None
    """Takes UTF-8 and returns byte offsets: start, end, start, end..."""
    why_no_automaton: str | None
    touched: CharSet
    """Holds every character that can be inside a match."""


@lru_cache(maxsize=256)
def compile_pattern(pattern: Pattern) -> Matcher:
    """The matches are Oniguruma's, from left to right. An empty one never follows another match directly."""
    if len(pattern.text) > limits.MAX_PATTERN_LENGTH:
        raise too_large(pattern.text, f"more than {limits.MAX_PATTERN_LENGTH:,} characters")
    root = _read(pattern.text) if pattern.is_regex else Text(pattern.text)
    try:
        return _with_automaton(root)
    except NoAutomatonError as reason:
        from tokenloom.patterns.fallback import backtracking_finder

        return Matcher(None, backtracking_finder(pattern.text, root), str(reason), EVERYTHING)


@lru_cache(maxsize=256)
def compile_classes(*alternatives: tuple[CharSet, bool]) -> Matcher:
    """The first alternative that fits: one character of its set (False), or a run of them (True)."""
    nodes = [Repeat(Chars(chars), 1, None) if is_run else Chars(chars) for chars, is_run in alternatives]
    return _with_automaton(Choice(tuple(nodes)) if nodes else Chars(()))


def for_kernel(matcher: Matcher) -> _kernel.Matcher:
    """The matcher as the kernel's stages take it."""
    if matcher.automaton is not None:
        return _kernel.Matcher.from_automaton(matcher.automaton)
    assert matcher.find is not None
    return _kernel.Matcher.from_finder(matcher.find)


def may_match_nothing(matcher: Matcher) -> bool:
    """False only if no match can be empty."""
    return matcher.automaton is None or any(move & EMPTY_MATCH for move in set(matcher.automaton.walk))


def _read(regex: str) -> Node:
    # Many files have no regular expression, and importing the parser takes longer than building their tables.
    from tokenloom.patterns.parser import parse
    from tokenloom.patterns.resolve import resolve

    return resolve(parse(regex))


def _with_automaton(root: Node) -> Matcher:
    budget = Budget(limits.MAX_AUTOMATON_STEPS)
    nfa = build_nfa(root, budget)
    budget.spend(sum(map(len, nfa.sets)) * (len(nfa.sets) // 512))
    alphabet = partition(nfa.sets)
    automaton = minimize(alphabet, build_tables(nfa, alphabet.memberships, budget))
    taken = sum(1 << index for index in nfa.taken)
    is_touched = [bool(sets & taken) for sets in alphabet.memberships]
    return Matcher(automaton, None, None, chars_of(alphabet.range_starts, alphabet.range_classes, is_touched))
