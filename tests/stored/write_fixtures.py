"""Writes what users can store, with the installed tokenloom: `python -m tests.stored.write_fixtures FOLDER`.

Run it with the release that brings a new version of a format. Folders that are there already never change.
"""

import json
import os
import pickle
import shutil
import signal
import sys
import warnings
from pathlib import Path

import transformers

import tokenloom
from tests.stored.contents import CHAT, DOCUMENTS, RUNS, TEXT, WRITTEN_IN, read, write_corpus


def raised(call, *arguments, **options):
    try:
        call(*arguments, **options)
    except tokenloom.TokenloomError as error:
        return error
    raise AssertionError("nothing was raised")


def errors(tok, accelerated, corpus):
    Path("bad.jsonl").write_text("{\n")
    tokenloom.pack(tok, corpus, format="llmc", output="damaged")
    Path("damaged/corpus_train_000000.bin").write_bytes(b"")
    names = [name for name in tokenloom.__all__ if name.endswith(("Error", "Warning"))]
    return [
        *(getattr(tokenloom, name)("Why.") for name in names),
        raised(tokenloom.load, "bad.jsonl"),
        raised(tokenloom.pack, tok, "absent.jsonl", format="llmc", output="none"),
        raised(tokenloom.pack, tok, "bad.jsonl", format="llmc", output="stopped"),
        raised(tokenloom.pack, tok, corpus, format="llmc", output="damaged", verify=True),
        raised(accelerated.decode, [-1]),
        raised(accelerated.decode, ["a"]),
        raised(accelerated, "\ud83d"),
    ]


def objects(tok, pruned):
    tok.save("faulty")
    config = json.loads(Path("faulty/tokenizer_config.json").read_text()) | {"model_max_length": 1e30}
    Path("faulty/tokenizer_config.json").write_text(json.dumps(config | {"pad_token": "<absent>"}))
    windows = tokenloom.Truncation(12, stride=2)
    return {
        "tokenizer": tok,
        "encoding": tok.encode(TEXT, "A pair"),
        "windows": tok.encode(TEXT, truncation=windows, padding=12),
        "batch": tok.encode_batch([TEXT, "", "Tea"], padding=True),
        "chat": tok.encode_chat(CHAT),
        "chunks": tok.chunks(TEXT, 12),
        "lengths": [windows, tokenloom.Padding(16, direction="left")],
        "picture": tokenloom.show(tok, TEXT, stages=True),
        "findings": tokenloom.check("faulty"),
        "repair": tokenloom.repair("faulty", "repaired", fix=["placeholder-length", "missing-role-token"]),
        "comparison": tokenloom.diff(tok, pruned.tokenizer, corpus=[TEXT]),
        "resized": pruned,
        "functions": [getattr(tokenloom, name) for name in tokenloom.__all__ if name.islower()],
    }


def kill_run(tok, corpus, output, options, name):
    """The run dies as it is about to give a file that name."""
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return
    sys.addaudithook(
        lambda event, paths: (
            event == "os.rename" and Path(paths[1]).name == name and os.kill(os.getpid(), signal.SIGKILL)
        )
    )
    tokenloom.pack(tok, corpus, output=output, threads=1, **options)
    os._exit(0)


def write(target):
    tok, corpus = tokenloom.load("example"), write_corpus(WRITTEN_IN)
    for name, options in RUNS.items():
        manifest = tokenloom.pack(tok, corpus, output=target / "finished" / name, **options)
        kill_run(tok, corpus, target / "killed" / name, options, "unit-2.json")
    kill_run(tok, corpus, target / "killed-last/megatron", RUNS["megatron"], "manifest.json")
    tokenloom.pack(tok, corpus, output=target / "one-part/llmc", part=(0, 2), **RUNS["llmc"])

    tok.save(target / "saved")
    tok.save(target / "example.tiktoken")
    pruned = tokenloom.prune(tok, DOCUMENTS)
    pruned.save(target / "pruned")

    shutil.copytree(target / "saved", "saved")
    accelerated = tokenloom.accelerate(transformers.AutoTokenizer.from_pretrained("saved"))
    values = objects(tok, pruned) | {"manifest": manifest, "errors": errors(tok, accelerated, corpus)}
    (target / "pickles.json").write_text(json.dumps(read(values)) + "\n")
    (target / "pickles").mkdir()
    for name, value in (
        values | {"accelerated": accelerated, "accelerated-call": accelerated([TEXT])}
    ).items():
        (target / "pickles" / f"{name}.pickle").write_bytes(pickle.dumps(value))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1]).absolute()
    folder.mkdir()
    Path(WRITTEN_IN).mkdir()
    try:
        os.chdir(WRITTEN_IN)
        write(folder)
    finally:
        shutil.rmtree(WRITTEN_IN)
