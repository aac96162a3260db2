"""Tokenizers for tests of the public interface: a few of the zoo, and variants of the example."""

import functools
import json
from importlib import resources

import tokenizers

import tokenloom
from tests import shared_data

EXAMPLE = resources.files("tokenloom") / "example" / "tokenizer.json"


def path_of(name):
    return EXAMPLE if name == "example" else shared_data.zoo(name) / "tokenizer.json"


def fresh(name):
    """For a test of what a tokenizer does only once."""
    return tokenloom.load(path_of(name))


ours = functools.cache(fresh)


@functools.cache
def oracle(name):
    """Shared, so a test must not change its settings."""
    return tokenizers.Tokenizer.from_file(str(path_of(name)))


def document_of(name):
    return json.loads(path_of(name).read_bytes())


def written(document, folder):
    path = folder / "tokenizer.json"
    path.write_text(json.dumps(document), encoding="utf-8")
    return path
