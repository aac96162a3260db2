"""What users stored with a release opens whole. b72fa80 wrote the files in `v1`, which never change."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

import tokenloom
from tests.stored.contents import CHAT, RUNS, TEXT, WRITTEN_IN, read, write_corpus

V1 = Path(__file__).with_name("v1")
PICKLED = json.loads((V1 / "pickles.json").read_text())
UNFINISHED = [path.parent.relative_to(V1) for path in sorted(V1.glob("*/*/.packing"))]


def unpickled(name):
    return pickle.loads((V1 / "pickles" / f"{name}.pickle").read_bytes())


def oracle(folder="saved"):
    return tokenizers.Tokenizer.from_file(str(V1 / folder / "tokenizer.json"))


def narrowed(value, stored):
    """Without the fields that were added later."""
    if isinstance(value, dict) and isinstance(stored, dict):
        return {key: narrowed(value[key], stored[key]) for key in stored}
    if isinstance(value, list) and isinstance(stored, list):
        return [narrowed(*pair) for pair in zip(value, stored, strict=True)]
    return value


def copied(folder, tmp_path):
    output = shutil.copytree(V1 / folder, tmp_path / "output")
    for path in output.rglob("*.json"):
        path.write_text(path.read_text().replace(WRITTEN_IN, str(tmp_path)))
    return output, write_corpus(tmp_path)


def shards(folder):
    """Parquet's bytes depend on the version of pyarrow."""

    def content(path):
        is_parquet = path.suffix == ".parquet"
        return pytest.importorskip("pyarrow.parquet").read_table(path) if is_parquet else path.read_bytes()

    return {path.name: content(path) for path in folder.iterdir() if path.name != "manifest.json"}


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_holds_what_was_put_in_and_pickles_again(name):
    value = unpickled(name)
    assert narrowed(read(value), PICKLED[name]) == PICKLED[name]
    assert read(pickle.loads(pickle.dumps(value))) == read(value)


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_opens_in_a_process_that_has_imported_nothing(name):
    with (V1 / "pickles" / f"{name}.pickle").open("rb") as file:
        script = "import pickle, sys; pickle.load(sys.stdin.buffer)"
        subprocess.run([sys.executable, "-c", script], stdin=file, check=True)


@pytest.mark.parametrize("path", sorted((V1 / "pickles").iterdir()), ids=lambda path: path.stem)
def test_a_new_pickle_names_no_internal_module(path):
    if "accelerated" in path.stem:
        pytest.importorskip("transformers", minversion="5.27")
    modules = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Unpickler(io.BytesIO(pickle.dumps(unpickled(path.stem)))).load()
    assert {name for name in modules if name.startswith("tokenloom")} - {"tokenloom.errors"} == {"tokenloom"}


def test_an_accelerated_tokenizer_and_its_result():
    pytest.importorskip("transformers", minversion="5.27", reason="the pickles hold its own objects")
    expected, accelerated = oracle().encode(TEXT), unpickled("accelerated")
    for result in (accelerated([TEXT]), unpickled("accelerated-call")):
        assert result["input_ids"] == [expected.ids]
        assert (result.tokens(0), result[0].offsets) == (expected.tokens, expected.offsets)
        assert type(result[0]).__module__.startswith("tokenloom")
    assert accelerated.decode(expected.ids) == TEXT


def test_a_saved_folder():
    tok = tokenloom.load(V1 / "saved")
    assert tok.encode(TEXT).ids == oracle().encode(TEXT).ids
    assert read(tok) == PICKLED["tokenizer"]
    assert (
        tok.render_chat(CHAT) == "<|im_start|>user\nTea?<|im_end|>\n<|im_start|>assistant\nYes.<|im_end|>\n"
    )


def test_a_tiktoken_pair():
    assert tokenloom.load(V1 / "example.tiktoken").encode(TEXT).ids == oracle().encode(TEXT).ids


def test_a_pruned_folder_and_its_id_map():
    id_map, new = json.loads((V1 / "pruned/id_map.json").read_text()), tokenloom.load(V1 / "pruned")
    assert new.encode(TEXT).ids == oracle("pruned").encode(TEXT).ids
    moved = {token: id_map["old_to_new"][id] for token, id in oracle().get_vocab().items()}
    assert new.get_vocab() == {token: id for token, id in moved.items() if id is not None}


def test_an_id_map_is_written_as_it_was(tmp_path):
    unpickled("resized").save(tmp_path / "pruned")
    assert (tmp_path / "pruned/id_map.json").read_bytes() == (V1 / "pruned/id_map.json").read_bytes()


@pytest.mark.parametrize("name", RUNS)
def test_finished_shards_verify_and_the_same_call_leaves_them(name, tmp_path):
    output, corpus = copied(f"finished/{name}", tmp_path)
    assert tokenloom.verify_pack(output) == []
    manifest = tokenloom.pack(unpickled("tokenizer"), corpus, output=output, **RUNS[name])
    stored = json.loads((output / "manifest.json").read_text())
    assert narrowed(read(manifest), stored) == stored
    assert shards(output) == shards(V1 / "finished" / name)


@pytest.mark.parametrize("folder", UNFINISHED, ids=str)
def test_an_unfinished_run_ends_with_the_shards_of_an_unbroken_one(folder, tmp_path):
    output, corpus = copied(folder, tmp_path)
    tokenloom.pack(unpickled("tokenizer"), corpus, output=output, **RUNS[folder.name])
    assert shards(output) == shards(V1 / "finished" / folder.name)
    assert tokenloom.verify_pack(output) == []
