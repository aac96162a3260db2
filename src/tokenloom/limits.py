"""Bounds on input. Each is far above what real files need; past one, the input is refused at once."""

MAX_FILE_BYTES = 1 << 30
"""A tokenizer file is read whole. Gemma 3's, among the largest, has 33 MB."""

MAX_UNLISTED_TOKENS = 100_000
"""Special tokens that a file only counts, such as T5's 100 sentinels and the 1,000 of tekken.json."""

MAX_NESTING = 64
"""Sequences inside sequences of components. tokenizers 0.23.3 stops at 63; real files have two levels."""

MAX_ARGUMENT_NESTING = 128
"""Lists and objects inside one another in a sampled tool call. A deeper call is malformed."""

MAX_DOCUMENT_BYTES = 1 << 30
"""A text file that is read as one document, or one line of a corpus, after decompression."""

MAX_PATTERN_LENGTH = 100_000
"""Characters in a Split or Replace pattern. o200k's has 274."""

MAX_PATTERN_NESTING = 64
"""Groups inside groups, or brackets inside brackets."""

MAX_PATTERN_HEIGHT = 150
"""Levels of a pattern's tree, where each group, repeat, alternation and sequence is one."""

MAX_PATTERN_PARTS = 200_000
"""Nodes of that tree after calls are written out. For the backtracking engine, after counts are too."""

MAX_PATTERN_RANGES = 500_000
"""Ranges of code points in all the classes that a pattern names. Each `\\p{L}` has 677."""

MAX_AUTOMATON_STEPS = 2_500_000
"""Work on one pattern's tables, about a second. Past it the pattern is not refused, but backtracks."""

BACKTRACKING_SECONDS = 5.0
BACKTRACKING_SECONDS_PER_BYTE = 1e-5
"""A pattern without an automaton has the sum of these for each text, in its own thread's processor time."""

MAX_COMPONENTS = 256
"""Normalizers, pre-tokenizers, post-processors and decoders together. Real files have under 30."""

MAX_PADDING = 1 << 24
"""The length that a row may be padded to."""

CACHE_BYTES = 128 << 20
"""What one tokenizer's cache may grow to. It starts empty, and a full one starts over."""

PACK_CACHE_BYTES = 40 << 20
"""The same for `pack`. A few hundred MB fill it, so a trial run shows the memory that any corpus needs."""

MAX_THREADS = 1024
"""A call that asks for more gets this many."""

MAX_WINDOWS = 1 << 20
"""Overflow windows of one encoding. A pair has one for each combination of its texts' windows."""

MAX_TEMPLATE_CHARS = 200_000
"""A chat template. The longest real ones have about 20,000."""

CHAT_SECONDS = 2.0
CHAT_SECONDS_PER_CHAR = 1e-5
"""One rendering has the sum of these, in processor time, for the characters of the chat."""

MAX_CHAT_CHARS = 1 << 24
CHAT_CHARS_PER_CHAR = 16
"""The output, and any value on the way to it, may have the sum of these for the characters of the chat."""

CHAT_BYTES_PER_CHAR = 16
"""All values of one rendering together, for each character that one of them may have."""

MAX_CHAT_DEPTH = 400
"""Lists and dicts inside each other in a message or a variable, which are read by recursion."""

MAX_CHAT_NUMBER_BITS = 1 << 14
"""A whole number in a template. Multiplying longer ones takes time that cannot be interrupted."""

MAX_STAGED_CHARS = 100_000
"""A text that `show` follows through the stages, each of which it runs from the start."""

SHOWN_TOKENS = 2_000
"""What a picture holds unless it is asked for more. It says how many it leaves out."""
