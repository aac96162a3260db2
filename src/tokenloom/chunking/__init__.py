"""Slices of a text that fit a budget of tokens.

A slice need not encode as it did inside the whole text, so offsets only suggest where to cut. Each slice is
counted on its own before it is given out.
"""

from tokenloom.chunking.budget import Measure, measure_of, truncate
from tokenloom.chunking.chunker import Chunk, chunks

__all__ = ["Chunk", "Measure", "chunks", "measure_of", "truncate"]
