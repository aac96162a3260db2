"""Each engine behind one interface, through its fastest calls. Runs in the engine's own environment.

An adapter's constructor loads the file. `batch`, `one`, `decode` and `offsets` are what is timed, so they add
nothing to the engine's call; `rows` makes a batch comparable afterwards. Ids are without template tokens.
"""

import importlib
import itertools
import json
import os
from pathlib import Path

OURS = "tokenloom"
ORACLE = "tokenizers-0.23.3"


def _cut(ids, bounds):
    import numpy as np

    ids = np.frombuffer(ids, np.uint32)
    bounds = np.frombuffer(bounds, np.uint64).tolist()
    return [ids[start:end] for start, end in itertools.pairwise(bounds)]


def _several_cores():
    return len(os.sched_getaffinity(0)) > 1


class Tokenloom:
    module = "tokenloom"

    def __init__(self, library, path):
        self.tokenizer = library.load(path)

    def batch(self, texts):
        batch = self.tokenizer.encode_batch(texts, add_special_tokens=False)
        return batch.ids, batch.bounds

    def rows(self, result):
        ids, bounds = result
        return _cut(ids, bounds.astype("uint64"))

    def one(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def decode(self, rows):
        return self.tokenizer.decode_batch(rows, skip_special_tokens=False)

    def offsets(self, texts):
        return [
            (row.ids, row.offsets) for row in self.tokenizer.encode_batch(texts, add_special_tokens=False)
        ]


class Oracle(Tokenloom):
    module, requirement = "tokenizers", "tokenizers==0.23.3"

    def __init__(self, library, path):
        self.tokenizer = library.Tokenizer.from_file(path)

    def batch(self, texts):
        return self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)

    def rows(self, result):
        return [row.ids for row in result]


class Tokenizers1(Oracle):
    requirement = "tokenizers==1.0.0"

    def __init__(self, library, path):
        self.tokenizer = library.Tokenizer.from_file(path).compile()

    def batch(self, texts):
        return self.tokenizer.encode_batch(texts, add_special_tokens=False)

    def decode(self, rows):
        decode = self.tokenizer.decode
        return [decode(row, False) for row in rows]


class Fastokens(Oracle):
    module, requirement = "fastokens", "fastokens==0.3.5"

    def batch(self, texts):
        return self.tokenizer.encode_batch_flat(texts)

    def rows(self, result):
        return _cut(*result)

    def one(self, text):
        return self.tokenizer.encode(text).ids


class Snaptokens(Fastokens):
    module, requirement = "snaptokens", "snaptokens==0.2.6"


class Gigatoken:
    """Its Python class only forwards to a native one, which is called directly."""

    module, requirement = "gigatoken", "gigatoken==0.10.0"

    def __init__(self, library, path):
        self.tokenizer = library.gigatoken_rs.load_hf_json(Path(path).read_bytes())
        self.parallel = _several_cores()

    def batch(self, texts):
        return self.tokenizer.encode_batch(texts, parallel=self.parallel)

    def rows(self, result):
        return _cut(result.layout.content.data, result.layout.offsets.data)

    def one(self, text):
        return self.tokenizer.encode(text).tolist()

    def decode(self, rows):
        decode = self.tokenizer.decode
        return [decode(row).decode(errors="replace") for row in rows]


class Nanotoken(Tokenloom):
    module, requirement = "nanotoken", "nanotoken==0.1.0"

    def __init__(self, library, path):
        self.tokenizer = library.Tokenizer(path)._backend
        self.parallel = _several_cores()

    def batch(self, texts):
        return self.tokenizer.encode_batch(texts, add_special_tokens=False, parallel=self.parallel)

    def one(self, text):
        return self.tokenizer.encode(text, False).tolist()


class Splintr:
    module, requirement = "splintr", "splintr-rs==0.22.0"

    def __init__(self, library, path):
        self.tokenizer = library.from_json(path)

    def batch(self, texts):
        return self.tokenizer.encode_batch_flat(texts)

    def rows(self, result):
        """Its flat call always applies the template, which is taken off here."""
        whole, bare = self.tokenizer.encode("a"), self.tokenizer.encode_raw("a")
        before = whole.index(bare[0])
        after = len(whole) - len(bare) - before
        return [row[before : len(row) - after] for row in _cut(*result)]

    def one(self, text):
        return self.tokenizer.encode_raw(text)

    def decode(self, rows):
        return self.tokenizer.decode_batch(rows)


class Tokie(Tokenloom):
    module, requirement = "tokie", "tokie==0.1.4"

    def __init__(self, library, path):
        self.tokenizer = library.Tokenizer.from_json(path)

    def batch(self, texts):
        return self.tokenizer.encode_batch_flat(texts, add_special_tokens=False)

    def rows(self, result):
        import numpy as np

        ids, lengths = result
        return np.split(ids, np.cumsum(lengths[:-1], dtype=np.int64))

    def decode(self, rows):
        return self.tokenizer.decode_batch(rows)


class Quicktok:
    """It reads no tokenizer.json, but brings these vocabularies along."""

    module, requirement = "quicktok", "quicktok-v1==0.4.0"
    encodings = (("llama3", "llama3"), ("qwen3", "qwen3"), ("gpt-oss", "o200k_harmony"))
    loader, batch_call = "get_encoding", "encode_batch"

    def __init__(self, library, path):
        if not (name := dict(self.encodings).get(Path(path).parent.name)):
            raise ValueError("it does not bring this vocabulary along")
        self.tokenizer = getattr(library, self.loader)(name)
        self.threads = len(os.sched_getaffinity(0))

    def batch(self, texts):
        return getattr(self.tokenizer, self.batch_call)(texts, threads=self.threads, with_special=True)

    def rows(self, result):
        return _cut(*result)

    def one(self, text):
        return self.tokenizer.encode_with_special(text)

    def decode(self, rows):
        return self.tokenizer.decode_batch(rows)


class Toktok(Quicktok):
    """Its public calls only count, so the class behind them is called."""

    module, requirement = "toktok", "toktok-rs==0.3.0"
    encodings = (("gpt-oss", "o200k_harmony"),)
    loader, batch_call = "_encoding", "encode_batch_to_numpy"


class Tiktoken:
    """It gets the ranks and the pattern of a byte-level file."""

    module, requirement = "tiktoken", "tiktoken==0.14.0"

    def __init__(self, library, path):
        from tiktoken_ext.openai_public import r50k_pat_str

        document = json.loads(Path(path).read_bytes())
        splitter = document["pre_tokenizer"] or {}
        first, *_, last = splitter.get("pretokenizers", [splitter, splitter])
        if last.get("type") != "ByteLevel":
            raise ValueError("it is not a byte-level BPE")
        printable = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
        byte_of = {256 + at: byte for at, byte in enumerate(sorted(set(range(256)) - set(printable)))}
        added = {token["content"]: token["id"] for token in document["added_tokens"]}
        vocabulary = document["model"]["vocab"].items()
        self.tokenizer = library.Encoding(
            "file",
            pat_str=first["pattern"]["Regex"] if "pattern" in first else r50k_pat_str,
            mergeable_ranks={
                t.translate(byte_of).encode("latin-1"): id for t, id in vocabulary if t not in added
            },
            special_tokens=added,
        )

    def batch(self, texts):
        if _several_cores():
            return self.tokenizer.encode_batch(texts, num_threads=2, allowed_special="all")
        return [self.tokenizer.encode_to_numpy(text, allowed_special="all") for text in texts]

    def rows(self, result):
        return result

    def one(self, text):
        return self.tokenizer.encode_ordinary(text)

    def decode(self, rows):
        return list(map(self.tokenizer.decode, rows))


# The usual winners come first, since the best time so far sets the time limit of the others.
ADAPTERS = {
    OURS: Tokenloom,
    "gigatoken": Gigatoken,
    "nanotoken": Nanotoken,
    "fastokens": Fastokens,
    "splintr": Splintr,
    "tokenizers-1.0.0": Tokenizers1,
    "snaptokens": Snaptokens,
    "tokie": Tokie,
    "quicktok": Quicktok,
    "toktok": Toktok,
    "tiktoken": Tiktoken,
    ORACLE: Oracle,
}
PEERS = tuple(name for name in ADAPTERS if name != OURS)
FILE_READERS = tuple(name for name in PEERS if not issubclass(ADAPTERS[name], Quicktok | Tiktoken))


def import_library(engine):
    return importlib.import_module(ADAPTERS[engine].module)
