"""`import tokenloom` leaves nearly everything for its first use."""

import subprocess
import sys


def run(script):
    return subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout


def test_importing_loads_no_engine_and_lists_every_name():
    script = "import sys, tokenloom as t; assert set(t.__all__) <= set(dir(t)); print(*sys.modules)"
    assert not {"msgspec", "numpy", "tokenloom._kernel", "tokenloom.tokenizer"} & set(run(script).split())


def test_a_plain_load_imports_only_what_it_runs():
    script = """
import sys
at_start = set(sys.modules)  # An environment's start-up hooks may import anything.
import tokenloom
tokenloom.load("example").encode("Hello").ids
print(*sys.modules.keys() - at_start)
"""
    ours = (
        *("chat", "decoding", "display", "editing", "data", "atomic", "compiler.continuation"),
        *("formats.hub", "formats.encoding_cache", "formats.portable", "formats.vocabulary"),
        *("formats.gguf", "formats.sentencepiece", "formats.tiktoken", "formats.vocab_files"),
    )
    others = ("dataclasses", "huggingface_hub", "jinja2", "numpy", "regex", "rich", "socket", "tempfile")
    assert not {*others, *(f"tokenloom.{name}" for name in ours)} & set(run(script).split())


def test_threads_can_be_the_first_users():
    script = """
import sys, tokenloom
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
names = ["Padding", "load", "Batch", "ChatEncoding", "DecodeStream", "Chunk"]
print(*ThreadPoolExecutor(6).map(lambda name: getattr(tokenloom, name).__name__, names))
"""
    assert run(script) == "Padding load Batch ChatEncoding DecodeStream Chunk\n"
