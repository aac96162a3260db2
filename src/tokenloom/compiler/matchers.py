"""Compiled patterns in the kernel's form."""

from tokenloom import _kernel
from tokenloom.patterns import Matcher, compile_pattern
from tokenloom.patterns.automaton import EMPTY_MATCH
from tokenloom.patterns.matcher import for_kernel as for_kernel
from tokenloom.spec.record import Pattern


def kernel_matcher(pattern: Pattern) -> _kernel.Matcher:
    """Compiles a pattern for the kernel."""
    return for_kernel(compile_pattern(pattern))


def may_match_nothing(matcher: Matcher) -> bool:
    return matcher.automaton is None or any(move & EMPTY_MATCH for move in set(matcher.automaton.walk))
