"""Says what is wrong with a tokenizer, mends it, and compares two."""

from tokenloom.checking.comparison import Comparison, diff
from tokenloom.checking.examination import check
from tokenloom.checking.finding import Finding
from tokenloom.checking.mending import Repair, repair

__all__ = ["Comparison", "Finding", "Repair", "check", "diff", "repair"]
