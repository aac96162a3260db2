"""Bare lists of tokens, whose pipeline comes from the class that the config names."""
