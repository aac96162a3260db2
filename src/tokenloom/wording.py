"""Counts and lists as parts of a sentence."""


def counted(count: int, noun: str) -> str:
    """Such as `1 row` or `1,200 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
