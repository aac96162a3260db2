"""What is measured, and against whom."""

from dataclasses import dataclass, replace
from typing import Literal

from benchmarks.engines import FILE_READERS, ORACLE, OURS, PEERS

_CONTRACTIONS = r"'(?i:[sdmt]|ll|ve|re)"
_POSSESSIVE_TAIL = r" ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"

# The tokenizer `llama3+NAME` is llama3 with its split pattern replaced.
PATTERNS = {
    "nanochat": _CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}|" + _POSSESSIVE_TAIL,
    "possessive": _CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}|" + _POSSESSIVE_TAIL,
    "one-clause": (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}_]+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
}


@dataclass(frozen=True)
class Case:
    tokenizer: str
    corpus: str = "english"
    task: str = "batch"
    """A function of lap.py."""
    shape: Literal["documents", "second half", "snippets", "one string"] = "documents"
    megabytes: float | None = None
    """Evenly spread documents of about this size in all, in place of the whole corpus."""
    cores: int = 1


@dataclass(frozen=True)
class Contender:
    name: str
    engine: str
    case: Case


@dataclass(frozen=True)
class Comparison:
    ours: Contender
    rivals: tuple[Contender, ...]


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    unit: Literal["MB/s", "µs", "ms", "MB"]
    comparisons: tuple[Comparison, ...]


def _against(engines, tokenizers, corpora="english", **options):
    cases = [Case(name, corpus, **options) for name in tokenizers.split() for corpus in corpora.split()]
    return tuple(
        Comparison(Contender(OURS, OURS, case), tuple(Contender(name, name, case) for name in engines))
        for case in cases
    )


def _against_ourselves(cases, name, **changes):
    return tuple(
        Comparison(Contender(OURS, OURS, case), (Contender(name, OURS, replace(case, **changes)),))
        for case in cases
    )


_THREE = "llama3 gemma3 bert-uncased"
_TWO_CORES = [Case("llama3", cores=2), Case("gemma3", cores=2)]

# fmt: off
ROWS = (
    Row("latin", "Byte-level BPE", "MB/s",
        _against(PEERS, "gpt2 llama3 qwen3 gpt-oss", "english code")),
    Row("scripts", "BPE on other scripts", "MB/s",
        _against(PEERS, "llama3 qwen3 mistral", "cjk multilingual")),
    Row("sentencepiece", "SentencePiece-style BPE", "MB/s",
        _against(PEERS, "mistral gemma3") + _against(PEERS, "gemma3", "cjk")),
    Row("wordpiece", "WordPiece", "MB/s",
        _against(PEERS, "bert-uncased", "english code")
        + _against(PEERS, "bert-multilingual", "cjk multilingual")),
    Row("unigram", "Unigram", "MB/s",
        _against(PEERS, "t5 xlm-roberta", "english multilingual")),
    Row("two-cores", "Two cores", "MB/s",
        _against(PEERS, "llama3 gemma3", cores=2)),
    Row("distinct", "1 GB that never repeats, two cores", "MB/s",
        _against(PEERS, "llama3 qwen3", "distinct", megabytes=1000, cores=2)),
    Row("warm", "Warm cache, new text", "MB/s",
        _against(PEERS, "gpt2 llama3", shape="second half")),
    Row("call", "One call on 80 characters, to a list", "µs",
        _against(PEERS, _THREE, task="call", shape="snippets")),
    Row("decode", "Decode lists", "MB/s",
        _against(PEERS, "llama3 gemma3", task="decode_lists", megabytes=10)),
    Row("decode-arrays", "Decode numpy arrays", "MB/s",
        _against(PEERS, "llama3 gemma3", task="decode_arrays", megabytes=10)),
    Row("load", "Load, to the first ids", "ms",
        _against(FILE_READERS, _THREE, task="load", megabytes=0.3)),
    Row("offsets", "Ids with offsets, as lists", "MB/s",
        _against([ORACLE], "llama3 bert-uncased", task="offsets", megabytes=4)),
    Row("reference", "Against the reference", "MB/s",
        _against([ORACLE], "gpt2 llama3")),
    Row("patterns", "Patterns that no peer has seen", "MB/s",
        _against_ourselves([Case(f"llama3+{name}") for name in PATTERNS], "its own pattern",
                           tokenizer="llama3")),
    Row("one-string", "The corpus as one string, two cores", "MB/s",
        _against_ourselves([Case("llama3", shape="one string", cores=2)], "as documents", shape="documents")),
    Row("scaling", "Two cores against one", "MB/s",
        _against_ourselves(_TWO_CORES, "one core", cores=1)),
    Row("load-memory", "Memory after load", "MB",
        _against([ORACLE], _THREE, task="load_memory", megabytes=0.3)),
    Row("batch-memory", "Peak memory of a batch, cache included", "MB",
        _against_ourselves([Case("llama3", task="batch_memory", cores=2)], "input + 2 × output",
                           task="batch_allowance")),
    Row("import", "Import", "ms",
        _against([ORACLE], "gpt2", task="import_time", megabytes=0.3)),
    Row("command", "`tokenloom count` on a short text", "ms",
        _against([ORACLE], "gpt2 llama3", task="command", megabytes=0.3)),
)
# fmt: on
