"""Says what is wrong with a tokenizer, mends it, and compares two."""

from tokenloom.checking.examination import check
from tokenloom.checking.finding import Finding

__all__ = ["Finding", "check"]
