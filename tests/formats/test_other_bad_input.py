"""Each other format cut off, mistaken, mutated, or saved as an editor saves it."""

import codecs
import random
import warnings

import pytest

import tokenloom
from tests.formats import other_fuzzing, samples

TEXT = "Green teas, HELLO 12345"
TEXT_FORMATS = ["vocab.txt", "vocab.json", "merges.txt", "ctc", "tiktoken", "companion", "tekken"]
FORMATS = [*TEXT_FORMATS, "unigram", "bpe", "pickle", "gguf", "gguf-llama"]


def load_changed(kind, folder, change):
    files = other_fuzzing.valid_folders()[kind]
    name, data = next(iter(files.items()))
    return tokenloom.load(samples.written(folder, files | {name: change(data)}))


# Nothing marks the end of a list of tokens or ranks, so a cut between lines leaves a smaller vocabulary.
@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind not in ("vocab.txt", "tiktoken")])
def test_a_cut_off_file(kind, tmp_path):
    for share in (0.05, 0.3, 0.5, 0.7):
        with pytest.raises(tokenloom.LoadError, match="cut off"):
            load_changed(kind, tmp_path, lambda data, share=share: data[: int(len(data) * share)])


@pytest.mark.parametrize("kind", ["vocab.txt", "tiktoken"])
def test_a_list_that_is_cut_off_early(kind, tmp_path):
    with pytest.raises(tokenloom.LoadError, match="cut off"):
        load_changed(kind, tmp_path, lambda data: data[:9])


def without_last_lines(count):
    return lambda data: b"\n".join(data.splitlines()[:-count])


def test_merges_that_lack_their_last_lines(tmp_path):
    with pytest.warns(tokenloom.TokenloomWarning, match="merges may be cut off"):
        load_changed("merges.txt", tmp_path, without_last_lines(30))


@pytest.mark.parametrize("kind", ["vocab.txt", "tiktoken"])
def test_a_list_that_is_shorter_than_its_model_says(kind, tmp_path):
    size = len(load_changed(kind, tmp_path, bytes).get_vocab())
    samples.written(tmp_path, {"config.json": {"vocab_size": size + 1}})
    with warnings.catch_warnings(action="error"):
        load_changed(kind, tmp_path, bytes)
    with pytest.warns(tokenloom.TokenloomWarning, match=r"config\.json has room for .* cut off"):
        load_changed(kind, tmp_path, without_last_lines(size // 2))


def test_fewer_ranks_than_the_encoding_of_that_name(tmp_path):
    samples.written(tmp_path, {"cl100k_base.tiktoken": samples.rank_lines(samples.ranks())})
    with pytest.warns(tokenloom.TokenloomWarning, match="where cl100k_base has 100,256, and may be cut off"):
        tokenloom.load(tmp_path, pattern="cl100k_base")


def test_ranks_that_are_cut_off_inside_a_number(tmp_path):
    with pytest.raises(tokenloom.LoadError, match="2 tokens have rank"):
        load_changed("tiktoken", tmp_path, lambda data: data[:-2])


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "HTML page"),
        (b"", "empty"),
        (b"Entry not found", ""),
        (random.Random(0).randbytes(2000), ""),
    ],
    ids=["lfs", "html", "empty", "words", "noise"],
)
def test_a_foreign_file(kind, content, message, tmp_path):
    name = next(iter(other_fuzzing.valid_folders()[kind]))
    with pytest.raises(tokenloom.LoadError, match=f"{name}(, line 1)?: .*{message}"):
        load_changed(kind, tmp_path, lambda _: content)


@pytest.mark.parametrize("kind", TEXT_FORMATS)
def test_a_file_as_an_editor_saves_it(kind, tmp_path):
    expected = load_changed(kind, tmp_path, bytes)
    for change in (
        lambda data: codecs.BOM_UTF8 + data.replace(b"\n", b"\r\n") + b"\r\n  \r\n",
        lambda data: data.replace(b"\n", b" \n"),
        lambda data: data.decode().encode("utf-16"),
    ):
        tokenizer = load_changed(kind, tmp_path, change)
        assert (tokenizer.encode(TEXT).ids, tokenizer.get_vocab()) == (
            expected.encode(TEXT).ids,
            expected.get_vocab(),
        )


@pytest.mark.parametrize("kind", ["vocab.txt", "ctc", "tekken", "unigram", "bpe", "pickle", "gguf"])
def test_a_format_is_known_by_its_content(kind, tmp_path):
    [data] = other_fuzzing.valid_folders()[kind].values()
    (tmp_path / "download").write_bytes(data)
    expected = load_changed(kind, tmp_path / "a", bytes)
    assert tokenloom.load(tmp_path / "download").encode(TEXT).ids == expected.encode(TEXT).ids


@pytest.mark.parametrize(("name", "partner"), [("vocab.json", "merges.txt"), ("merges.txt", "vocab.json")])
def test_half_of_a_pair(name, partner, tmp_path):
    samples.written(tmp_path, {name: other_fuzzing.valid_folders()[name][name]})
    with pytest.raises(tokenloom.LoadError, match=f"its {partner} is not beside it"):
        tokenloom.load(tmp_path / name)


def test_a_mutated_file_gives_a_tokenizer_or_a_clear_error(tmp_path):
    outcomes = set()
    for seed in range(500):
        try:
            outcomes.add(other_fuzzing.try_mutant(seed, tmp_path / "file"))
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert {kind for kind, outcome in outcomes if outcome == "refused"} >= set(FORMATS)
    assert "encodes" in {outcome for _, outcome in outcomes}
