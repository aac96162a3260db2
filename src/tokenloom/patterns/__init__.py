"""Patterns in the dialect of Oniguruma: parser, character classes, automata."""

from tokenloom.patterns.cuts import SafeCut, safe_cuts
from tokenloom.patterns.matcher import Matcher, compile_classes, compile_pattern

__all__ = ["Matcher", "SafeCut", "compile_classes", "compile_pattern", "safe_cuts"]
