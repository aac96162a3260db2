"""What is kept on disk between runs: peers' environments, prepared texts, the oracle's answers."""

import argparse
import functools
import hashlib
import json
import marshal
import os
import shutil
import signal
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import zstandard

from benchmarks.cases import PATTERNS
from benchmarks.engines import ADAPTERS, OURS

ROOT = Path(__file__).resolve().parents[1]
DISTINCT = "distinct"
"""The corpus that is made from Debian's packages, in which no text comes twice."""
SNIPPET_CHARS = 80
SNIPPETS = 50_000


def add_location_options(parser):
    shared = Path(os.environ.get("TOKENLOOM_SHARED") or ROOT.parent / "shared")
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tokenloom-benchmarks")
    parser.add_argument(
        "--zoo",
        type=Path,
        default=shared / "zoo.tar.zst",
        help="NAME/tokenizer.json files: a folder, or an archive",
    )
    parser.add_argument("--corpus", type=Path, default=shared / "corpus", help="a folder of NAME.jsonl.zst")
    parser.add_argument(
        "--cache", type=Path, default=cache, help="where peers are installed and answers kept"
    )


def some_of(known):
    """The settings of an option that takes names between commas, and defaults to all."""

    def split(text):
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"{', '.join(unknown)} is not one of {', '.join(known)}")
        return text.split(",")

    return {"type": split, "default": list(known), "help": f"some of {','.join(known)}"}


def progress(message):
    print(message, file=sys.stderr, flush=True)


@functools.cache
def fingerprint(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


@dataclass(frozen=True)
class Texts:
    path: Path
    count: int
    size: int
    """In UTF-8 bytes."""


class Workspace:
    def __init__(self, options):
        self.zoo, self.corpus, self.cache = (
            path.resolve() for path in (options.zoo, options.corpus, options.cache)
        )
        if not self.zoo.exists():
            sys.exit(f"{self.zoo} does not exist. Say where the tokenizers are with --zoo.")
        self.cache.mkdir(parents=True, exist_ok=True)

    def path_of(self, kind, key):
        return self.cache / f"{kind}-{hashlib.sha1(repr(key).encode()).hexdigest()[:16]}"

    def cached(self, kind, key, make):
        """The file or folder for `key`. `make(path)` writes it once, and an interrupted one is not kept."""
        path = self.path_of(kind, key)
        if not path.exists():
            partial = path.with_suffix(f".{os.getpid()}")
            make(partial)
            partial.rename(path)
        return path

    def python(self, engine, requirement=None):
        if engine == OURS:
            return Path(sys.executable)
        requirement = requirement or ADAPTERS[engine].requirement

        def install(folder):
            progress(f"installing {requirement}")
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
            try:
                subprocess.run(
                    [folder / "bin/python", "-m", "pip", "install", "-q", requirement, "numpy"], check=True
                )
            except subprocess.CalledProcessError:
                shutil.rmtree(folder)
                sys.exit(f"{requirement} cannot be installed here. Leave it out with --engines.")

        return self.cached(engine, (requirement, sys.version), install) / "bin/python"

    def run_lap(self, module, engine, cores, requirement=None, **job):
        """The answer of a fresh process that runs a task of `module` on so many cores."""
        pinned = ",".join(map(str, sorted(os.sched_getaffinity(0))[-cores:]))
        command = ["taskset", "-c", pinned, self.python(engine, requirement), "-m", f"benchmarks.{module}"]
        command.append(json.dumps({"engine": engine, **job}, default=str))
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        if done.returncode == -signal.SIGALRM:
            return {"stopped": True}
        if done.returncode:
            return {"refusal": f"exit status {done.returncode} {done.stderr[-200:]}"}
        return json.loads(done.stdout.splitlines()[-1])

    def tokenizer(self, name):
        base, _, pattern = name.partition("+")
        path = self._zoo_folder() / base / "tokenizer.json"
        if not pattern:
            return path

        def replace_pattern(target):
            document = json.loads(path.read_bytes())
            document["pre_tokenizer"]["pretokenizers"][0]["pattern"] = {"Regex": PATTERNS[pattern]}
            target.write_text(json.dumps(document))

        return self.cached("tokenizer", (fingerprint(path), PATTERNS[pattern]), replace_pattern)

    def texts(self, corpus, shape, megabytes):
        source = self.corpus / f"{corpus}.jsonl.zst"
        if corpus != DISTINCT and not source.exists():
            sys.exit(f"{source} does not exist. Say where the corpora are with --corpus.")

        def read_lines():
            if corpus != DISTINCT:
                return zstandard.open(source, "rt", encoding="utf-8")
            from benchmarks import pack_inputs

            files = pack_inputs.distinct(self, megabytes * 1e6 / pack_inputs.TIMES["large"])
            return (line for parts in files for part in parts for line in part)

        def prepare(folder):
            texts = _reshape([json.loads(line)["text"] for line in read_lines()], shape, megabytes)
            folder.mkdir()
            (folder / "texts").write_bytes(marshal.dumps(texts))
            (folder / "sizes").write_text(json.dumps([len(texts), _size(texts)]))

        origin = corpus if corpus == DISTINCT else fingerprint(source)
        folder = self.cached("texts", (origin, shape, megabytes, sys.version), prepare)
        return Texts(folder / "texts", *json.loads((folder / "sizes").read_text()))

    def _zoo_folder(self):
        if self.zoo.is_dir():
            return self.zoo

        def unpack(folder):
            decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 28)
            with (
                zstandard.open(self.zoo, dctx=decompressor) as stream,
                tarfile.open(fileobj=stream, mode="r|") as tar,
            ):
                tar.extractall(folder, filter="data")

        return self.cached("zoo", fingerprint(self.zoo), unpack) / "zoo"


def _size(texts):
    return sum(len(text.encode()) for text in texts)


def _reshape(documents, shape, megabytes):
    if megabytes:
        documents = documents[:: max(1, round(_size(documents) / (megabytes * 1e6)))]
    match shape:
        case "first half":
            return documents[::2]
        case "second half":
            return documents[1::2]
        case "one string":
            return ["\n".join(documents)]
        case "snippets":
            snippets = [
                text[end - SNIPPET_CHARS : end]
                for text in documents
                for end in range(SNIPPET_CHARS, len(text), SNIPPET_CHARS)
            ]
            return snippets[:: max(1, len(snippets) // SNIPPETS)]
    return documents
