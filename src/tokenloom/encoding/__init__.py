"""Texts to ids, and the views of the result."""

from tokenloom.encoding.batch import Batch
from tokenloom.encoding.columns import column_lists, flat_column, row_lengths
from tokenloom.encoding.encoder import Encoder
from tokenloom.encoding.encoding import Encoding, is_pair, panel_of, sequence_ranges
from tokenloom.encoding.inputs import Text
from tokenloom.encoding.settings import PaddingOption, TruncationOption

__all__ = [
    "Batch",
    "Encoder",
    "Encoding",
    "PaddingOption",
    "Text",
    "TruncationOption",
    "column_lists",
    "flat_column",
    "is_pair",
    "panel_of",
    "row_lengths",
    "sequence_ranges",
]
