"""Bare lists of tokens. Their pipeline comes from the class that the config names."""
