"""Slices of a text that fit a budget of tokens.

A slice need not encode as it did inside the whole text, so offsets only suggest where to cut. Each slice is
counted on its own before it is given out.
"""

from tokenloom.chunking.budget import Measure, truncate
from tokenloom.chunking.chunker import Chunk, chunks
from tokenloom.chunking.cutter import Cutter

__all__ = ["Chunk", "Cutter", "Measure", "chunks", "truncate"]
