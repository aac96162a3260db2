"""Bounds on input. Each is far above what real files need; past one, the input is refused at once."""

MAX_FILE_BYTES = 1 << 30
"""A tokenizer file is read whole. Gemma 3's, among the largest, has 33 MB."""

MAX_NESTING = 64
"""Sequences inside sequences of components. tokenizers 0.23.3 stops at 63; real files have two levels."""

MAX_DOCUMENT_BYTES = 1 << 30
"""A text file that is read as one document, or one line of a corpus, after decompression."""
