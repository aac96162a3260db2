"""Subfolders, other libraries' objects and tiktoken's names. Every server here is ours, on loopback."""

import base64
import contextlib
import hashlib
import http.server
import json
import pickle
import threading

import pytest
import tiktoken
import tiktoken.load
import tokenizers
from transformers import AutoTokenizer

import tokenloom
from tests.formats.test_hub import FakeHub, load_all
from tests.loading import EXAMPLE
from tokenloom import LoadError
from tokenloom.formats import encoding_cache, named_encodings

TEXT = "Héllo,  world <|im_end|> oolong\n"
RANKS = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}


@contextlib.contextmanager
def serving(handler, files):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.files, server.asked = files, []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


class Files(FakeHub):
    def do_HEAD(self):
        self.server.asked.append(self.path)
        files, name = self.server.files, self.path.split("/", 5)[-1]
        if "/tree/" in self.path:
            entries = [{"type": "file", "path": path, "size": 1, "oid": "1"} for path in files]
            self.answer(200, {}, json.dumps(entries).encode())
        elif name in files:
            self.answer(200, {"ETag": f'"{len(name)}"'}, files[name])
        else:
            self.answer(404, {"X-Error-Code": "EntryNotFound"})

    do_GET = do_HEAD


ON_THE_HUB = """
import json, pickle, sys, tokenloom
for argument in sys.argv[1:]:
    try:
        tok = tokenloom.load("me/pipeline", subfolder=argument.removesuffix("+pickle"))
        if argument.endswith("+pickle"):
            print(json.dumps(pickle.loads(pickle.dumps(tok))._core.model_files.documents))
        else:
            print(json.dumps([*tok.encode("abb").ids, tok.eos_token_id]))
    except tokenloom.LoadError as error:
        print(json.dumps(str(error)))
"""


def test_a_subfolder_on_the_hub(tmp_path):
    files = {
        "tokenizer/tokenizer.json": FakeHub.content,
        "tokenizer/tokenizer_config.json": b'{"eos_token": "ab"}',
        "tokenizer/generation_config.json": b'{"eos_token_id": [2, 0]}',
    }
    with serving(Files, files) as server:
        answers = load_all(["tokenizer/", ""], server.server_port, tmp_path, ON_THE_HUB)
        assert answers["tokenizer/"] == [2, 1, 2]
        assert "It has tokenizer: name one with `subfolder`" in answers[""]
        assert not any("generation_config" in path for path in server.asked)
        [documents] = load_all(["tokenizer+pickle"], server.server_port, tmp_path, ON_THE_HUB).values()
        assert documents == {"generation_config.json": {"eos_token_id": [2, 0]}}
        offline = load_all(["tokenizer"], server.server_port, tmp_path, ON_THE_HUB, HF_HUB_OFFLINE="1")
        assert offline == {"tokenizer": [2, 1, 2]}


def test_a_local_subfolder(tmp_path):
    tokenloom.load("example").save(tmp_path / "a/b")
    assert tokenloom.load(tmp_path, subfolder="a/b").max_length == 2048
    assert tokenloom.diff(tmp_path, tokenloom.load("example"), subfolder="a/b").verdict == "same"
    for subfolder, message in [("c", "no such subfolder"), ("../a", "inside the source"), (3, "inside")]:
        with pytest.raises(LoadError, match=message):
            tokenloom.load(tmp_path, subfolder=subfolder)


def test_an_object_of_tokenizers():
    theirs = tokenizers.Tokenizer.from_file(str(EXAMPLE))
    theirs.add_tokens(["oolong"])
    assert pickle.loads(pickle.dumps(tokenloom.load(theirs))).encode(TEXT).ids == theirs.encode(TEXT).ids
    assert tokenloom.diff(theirs, tokenloom.load(theirs)).verdict == "same"


def test_an_object_of_transformers_as_it_is_now():
    theirs = AutoTokenizer.from_pretrained(str(EXAMPLE.parent))
    theirs.add_tokens(["oolong"])
    theirs.pad_token, theirs.padding_side, theirs.model_max_length = "!", "left", 30
    ours, chat = tokenloom.load(theirs), [{"role": "user", "content": "tea"}]
    assert ours.encode(TEXT, padding=ours.max_length).ids == theirs(TEXT, padding="max_length").input_ids
    assert ours.encode_chat(chat).ids == theirs.apply_chat_template(chat)["input_ids"]
    assert tokenloom.check(theirs) == tokenloom.check(ours)


def test_a_slow_tokenizer_is_read_from_its_files_and_compared():
    class Slow:
        convert_tokens_to_ids = None
        oracle = tokenizers.Tokenizer.from_file(str(EXAMPLE))
        prepare = str

        def save_pretrained(self, folder):
            self.oracle.save(f"{folder}/tokenizer.json")

        def encode(self, text):
            return self.oracle.encode(self.prepare(text)).ids

    slow = Slow()
    assert tokenloom.load(slow).encode(TEXT).ids == slow.encode(TEXT)
    slow.prepare = str.lower
    with pytest.raises(LoadError, match="the files that it saves give"):
        tokenloom.load(slow)


def test_an_object_of_tiktoken():
    theirs = tiktoken.Encoding("x", pat_str=r"\w+|\W", mergeable_ranks=RANKS, special_tokens={"<e>": 300})
    assert tokenloom.load(theirs).encode("cab é<e>").ids == theirs.encode("cab é<e>", allowed_special="all")
    with pytest.raises(LoadError, match="takes options"):
        tokenloom.load(theirs, revision="main")


def test_an_encoding_by_name(tmp_path, monkeypatch):
    table = b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in RANKS.items())
    checksum, name = hashlib.sha256(table).hexdigest(), "cl100k_base"
    monkeypatch.setitem(encoding_cache.PUBLISHED, name, (name, checksum))
    monkeypatch.setitem(
        named_encodings.ENCODINGS, name, named_encodings.ENCODINGS[name]._replace(rank_count=257)
    )
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    with serving(Files, {f"{name}.tiktoken": table[:-9]}) as server:
        monkeypatch.setenv("TOKENLOOM_ENCODINGS_URL", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(LoadError, match="wrong checksum"):
            tokenloom.load(name)
        assert not list(tmp_path.iterdir())
        server.files[f"{name}.tiktoken"] = table
        assert tokenloom.load(name).encode("ab<|endoftext|>").ids == [256, 100257]
        [cached] = tmp_path.iterdir()
        cached.write_bytes(b"damaged")
        tokenloom.load(name)
        server.files.clear()
        assert tokenloom.load(name).encode("ab").ids == [256]
        with pytest.raises(LoadError, match="404"):
            tokenloom.load("o200k_harmony")
    # tiktoken finds the same file, and is given no way to fetch one.
    monkeypatch.setattr(tiktoken.load, "read_file", None)
    address = f"https://openaipublic.blob.core.windows.net/encodings/{name}.tiktoken"
    assert tiktoken.load.load_tiktoken_bpe(address, checksum) == RANKS
