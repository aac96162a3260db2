"""Frozen Unicode data. Neither the interpreter nor the host decides a result."""
