"""Hub names: real models where the Hub can be reached, and its refusals from a server of our own."""

import contextlib
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from types import MappingProxyType

import huggingface_hub
import pytest
from tokenizers import Tokenizer

import tokenloom
from tests.differential import documents as write

TEXT = "Héllo, world!  It's 2024 ------- 茶 🍵\n"


@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"]
)
def test_a_real_model(name):
    try:
        path = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    except Exception as error:
        pytest.skip(f"the Hub cannot be reached ({type(error).__name__})")
    tokenizer, oracle = tokenloom.load(name), Tokenizer.from_file(path)
    ids = oracle.encode(TEXT).ids
    assert tokenizer.encode(TEXT).ids == ids
    assert tokenizer.decode(ids) == oracle.decode(ids)


class FakeHub(http.server.BaseHTTPRequestHandler):
    content = json.dumps({"model": write.bpe("a b ab", "a+b")}).encode()
    # A mirror's 404 does not say whether the file or the model is missing.
    mirrored = MappingProxyType({"config.json": b"{}", "vocab.txt": b"[UNK]\n[CLS]\n[SEP]\nabb"})

    def do_HEAD(self):
        _, _, model, _, revision, file_name = [*self.path.split("/", 5), *[""] * 5][:6]
        if model == "gated":
            self.answer(403, {"X-Error-Code": "GatedRepo"})
        elif model == "forbidden":
            self.answer(403, {})
        elif model == "mirrored" and file_name in self.mirrored:
            self.answer(200, {"ETag": f'"{len(file_name)}"'}, self.mirrored[file_name])
        elif model.startswith("mirrored"):
            self.send_error(404)
        elif model not in ("small", "weights-only"):
            self.answer(404, {"X-Error-Code": "RepoNotFound"})
        elif revision not in ("main", "0" * 40):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif (model, file_name) != ("small", "tokenizer.json"):
            self.answer(404, {"X-Error-Code": "EntryNotFound"})
        else:
            self.answer(200, {"ETag": '"1"'}, self.content)

    do_GET = do_HEAD

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in {"X-Repo-Commit": "0" * 40, "Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


SCRIPT = """
import json, sys, time, tokenloom
time.sleep = lambda seconds: None  # The client waits between its tries.
for argument in sys.argv[1:]:
    name, _, revision = argument.partition("@")
    try:
        print(json.dumps(tokenloom.load(name, revision=revision or None).encode("abb").ids))
    except tokenloom.LoadError as error:
        print(json.dumps(str(error)))
"""


def load_all(names, port, home, script=SCRIPT, **variables):
    """The Hub's client reads its settings once, so this takes a process of its own."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "NO_PROXY": "*"}
    output = subprocess.check_output([sys.executable, "-c", script, *names], env=environment | variables)
    return dict(zip(names, map(json.loads, output.splitlines()), strict=True))


def test_the_hubs_answers_and_then_no_network(tmp_path):
    expected = {
        "me/typo": "the Hub has no model of that name",
        "me/gated": "Accept its terms",
        "me/forbidden": "status 403",
        "me/mirrored-typo": "status 404",
        "me/weights-only": "no tokenizer.json",
        "me/small@v9": "no revision 'v9'",
    }
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), FakeHub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            answers = load_all(["me/small", "me/mirrored", *expected], server.server_port, tmp_path)
        finally:
            server.shutdown()
    assert answers["me/small"] == [2, 1]
    assert answers["me/mirrored"] == [1, 3, 2]
    for name, cause in expected.items():
        assert answers[name].startswith(name.partition("@")[0] + ": ")
        assert cause in answers[name]

    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        answers = load_all(["me/small", "me/other"], not_listening.getsockname()[1], tmp_path)
    assert answers["me/small"] == [2, 1], "the cache serves what was loaded before"
    assert "the Hub cannot be reached" in answers["me/other"]


class UnsteadyHub(FakeHub):
    """A model is named `KIND-STATUS-N`, and its Nth file, or with N = 9 its listing, gets that status."""

    files = MappingProxyType(
        {
            "tokenizer.json": FakeHub.content,
            "tokenizer_config.json": b'{"eos_token": "a"}',
            "special_tokens_map.json": b'{"bos_token": "b"}',
            "chat_template.jinja": b"plain",
            "additional_chat_templates/tool_use.jinja": b"tools",
        }
    )

    def do_HEAD(self):
        parts = self.path.partition("?")[0].split("/", 5)
        is_listing = parts[1] == "api"
        kind, status, failing = parts[4 if is_listing else 2].split("-")
        name = None if is_listing else parts[5]
        asked = [*self.files, "added_tokens.json", "config.json", "", "", None]
        if self.server.outage or (status != "200" and name == asked[int(failing)]):
            self.answer(self.server.outage or int(status), {})
        elif is_listing and kind == "hub":
            entries = [{"type": "file", "path": path, "size": 1, "oid": "1"} for path in self.files]
            self.answer(200, {}, json.dumps(entries).encode())
        elif name in self.files:
            self.answer(200, {"ETag": f'"{len(name)}"'}, self.files[name])
        else:
            self.answer(404, {"X-Error-Code": "EntryNotFound"} if kind == "hub" else {})

    do_GET = do_HEAD


WHOLE = """
import json, sys, time, tokenloom
time.sleep = lambda seconds: None
for name in sys.argv[1:]:
    try:
        tok = tokenloom.load(name)
        print(json.dumps([tok.eos_token_id, tok.bos_token_id, sorted(tok._core.config.chat_templates)]))
    except tokenloom.LoadError as error:
        print(json.dumps(str(error)))
"""


@contextlib.contextmanager
def unsteady_hub():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), UnsteadyHub) as server:
        server.outage = None
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_only_not_found_means_absent(tmp_path):
    whole = {"me/hub-200-0": [0, 1, ["default", "tool_use"]], "me/mirror-200-0": [0, 1, ["default"]]}
    broken = [f"me/hub-{status}-{file}" for status in (429, 503) for file in (0, 1, 2, 3, 4, 5, 9)]
    broken += ["me/hub-403-1", "me/mirror-500-6"]
    with unsteady_hub() as server:

        def load(names, **variables):
            return load_all(names, server.server_port, tmp_path, script=WHOLE, **variables)

        answers = load([*whole, *broken])
        assert {name: answers[name] for name in whole} == whole
        for name in broken:
            assert f"status {name.split('-')[1]}" in answers[name]

        server.outage = 503
        assert load(whole) == whole, "the cache serves what was loaded whole"
        answers = load([*whole, *broken], HF_HUB_OFFLINE="1")
        assert {name: answers[name] for name in whole} == whole
        assert all("cannot be reached" in answers[name] for name in broken), "and not half a download"

        # As another program leaves the cache: with the files, and no word on what else the model has.
        shutil.rmtree(tmp_path / "hub/models--me--hub-200-0/.no_exist")
        assert "pass the folder" in load(["me/hub-200-0"])["me/hub-200-0"]
        assert load(whole, HF_HUB_OFFLINE="1") == whole
