"""Patterns in the dialect of Oniguruma: parser, character classes, automata."""
