"""Says what is wrong with a tokenizer, repairs it, and compares two."""

from tokenloom.checking.api import check
from tokenloom.checking.comparison import Comparison, diff
from tokenloom.checking.finding import Finding
from tokenloom.checking.repairs import Repair, repair

__all__ = ["Comparison", "Finding", "Repair", "check", "diff", "repair"]
