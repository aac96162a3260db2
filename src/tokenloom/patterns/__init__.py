"""Patterns in the dialect of Oniguruma: parser, character classes, automata."""

from tokenloom.patterns.cuts import SafeCut, safe_cuts
from tokenloom.patterns.matcher import (
    Matcher,
    compile_classes,
    compile_pattern,
    for_kernel,
    may_match_nothing,
)

__all__ = [
    "Matcher",
    "SafeCut",
    "compile_classes",
    "compile_pattern",
    "for_kernel",
    "may_match_nothing",
    "safe_cuts",
]
