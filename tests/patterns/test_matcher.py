import json
import subprocess
import sys
import time
from unittest.mock import Mock

import pytest
from tokenizers import pre_tokenizers

from tests.differential.patterns import GPT2
from tests.patterns.dialect import TEXTS
from tests.patterns.running import compiled, disagreement, matches, oracle
from tests.shared_data import CORPORA, corpus_slice, needs_shared, tricky_texts, zoo, zoo_names
from tokenloom import limits
from tokenloom.errors import EncodeError, LoadError
from tokenloom.patterns import compile_classes, compile_pattern, fallback
from tokenloom.spec.record import Pattern
from tokenloom.unicode import tables
from tokenloom.unicode.charset import complement, from_chars, union


def patterns_in(path):
    """Decoding only the patterns spares the time that the vocabularies would take."""
    for part in path.read_bytes().split(b'"pattern":')[1:]:
        if part.lstrip().startswith(b"{"):
            ((kind, text),) = (
                json.JSONDecoder().raw_decode(part[:100_000].decode(errors="ignore").lstrip())[0].items()
            )
            yield Pattern(text, is_regex=kind == "Regex")


@needs_shared
def test_every_pattern_in_the_zoo_gets_an_exact_automaton():
    patterns = {pattern for name in zoo_names() for pattern in patterns_in(zoo(name) / "tokenizer.json")}
    assert len(patterns) > 20
    texts = [*tricky_texts(), *TEXTS, *(text[:500] for name in CORPORA for text in corpus_slice(name, 3, 1))]
    for pattern in {*patterns, Pattern(GPT2, is_regex=True)}:
        matcher = compile_pattern(pattern)
        assert matcher.automaton, pattern
        assert not disagreement(matcher, oracle(pattern.text, pattern.is_regex), texts), pattern


@pytest.mark.parametrize("text", ["", " ", "aa", "ab", ".", "(", "\\", "a{1", "\n", "ß", "😀"])
def test_a_string_pattern_is_literal(text):
    matcher = compile_pattern(Pattern(text, is_regex=False))
    assert not disagreement(matcher, oracle(text, is_regex=False), TEXTS)


def test_classes_can_spell_berts_splitter():
    punctuation = tables.chars("punctuation")
    word = complement(union(punctuation, tables.chars("white_space")))
    matcher = compile_classes((punctuation, False), (word, True))
    for text in TEXTS:
        expected = [span for _, span in pre_tokenizers.BertPreTokenizer().pre_tokenize_str(text)]
        assert matches(matcher, text) == expected


def test_no_classes_match_nothing():
    assert matches(compile_classes(), "ab") == []


def test_touched_leaves_out_what_is_only_looked_at():
    assert compiled("(?<=x)[ab]+c(?=yz)(?!w)").touched == from_chars("abc")


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [(r"(\w+) \1", "refers back"), (r"a\g<0>?b", "recursive"), (r"a\Kb", r"\K"), (".{20}a", "too large")],
)
def test_a_pattern_without_an_automaton_says_why_and_is_still_exact(pattern, reason):
    matcher = compiled(pattern)
    assert reason in matcher.why_no_automaton
    assert not disagreement(matcher, oracle(pattern), TEXTS)


def test_endless_backtracking_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "BACKTRACKING_SECONDS", 0.05)
    with pytest.raises(EncodeError, match="backtracks too much"):
        matches(compiled(r"(a|aa)+\1(?=b)"), "a" * 200)


def test_waiting_and_the_work_of_other_threads_do_not_count_as_backtracking():
    import regex

    def search(text, position, timeout):
        time.sleep(0.03)
        if timeout < 0.5:  # What `regex` does while many other threads use the processor.
            raise TimeoutError
        return regex.compile("a").search(text, position)

    assert fallback._search(Mock(search=search), "aba", 0.05) == [0, 1, 2, 3]


@pytest.mark.parametrize(("stack_bytes", "expected"), [(1 << 20, EncodeError), (1 << 62, MemoryError)])
def test_a_full_backtracking_stack_is_told_from_a_lack_of_memory(monkeypatch, stack_bytes, expected):
    monkeypatch.setattr(fallback, "_search", Mock(side_effect=MemoryError))
    monkeypatch.setattr(fallback, "_STACK_BYTES", stack_bytes)
    with pytest.raises(expected):
        matches(compiled(r"(\w+) \1"), "a a")


def test_an_automaton_never_backtracks():
    assert matches(compiled("(?:a|aa)+(?=b)"), "a" * 20_000) == []


OVERSIZED = {
    "100,000 characters": "a" * 100_001,
    "groups nested": "(" * 100 + ")" * 100,
    "brackets nested": "[" * 100 + "a" + "]" * 100,
    "repeats nested": "a" + "{1,2}" * 1000,
    "ranges in all": r"\W" * 50_000,
    "counts are written out": "(?:a{1000}){1000}",
    "200,000 parts": "(a)" + "".join(rf"(\g<{number}>\g<{number}>)" for number in range(1, 40)),
}


@pytest.mark.parametrize("cause", OVERSIZED)
def test_an_oversized_pattern_is_refused(cause):
    with pytest.raises(LoadError, match=f"too large.*{cause}"):
        compiled(OVERSIZED[cause])


def test_compiling_imports_neither_numpy_nor_regex():
    program = f"""
import sys
from tokenloom.patterns import compile_pattern, safe_cuts
from tokenloom.spec.record import Pattern
assert safe_cuts(compile_pattern(Pattern({GPT2!r}, is_regex=True)).automaton)
assert not {{"numpy", "regex"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
