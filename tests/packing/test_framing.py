"""What goes around a document, what is counted in it, and which date a chat has."""

import json
from datetime import datetime

import pytest

import tokenloom
from tests import loading
from tests.packing.shard_files import FORMATS, contents, flat, jsonl, oracle_ids, read_rows
from tests.packing.test_resuming import interrupt
from tokenloom import PackError
from tokenloom.packing import options

TURNS = "{% for m in messages %}{{ m.role }} {{ m.content }}{{ eos_token }}{% endfor %}"


def model(folder, special, template="$A", stops=(), **config):
    """The words `tea`, `cup` and `?` have the ids 0 to 2. The special tokens follow."""
    ids = {token: id for id, token in enumerate(["tea", "cup", "?", *special])}
    oracle = loading.tokenizers.Tokenizer(loading.tokenizers.models.WordLevel(ids, "?"))
    oracle.pre_tokenizer = loading.tokenizers.pre_tokenizers.WhitespaceSplit()
    oracle.add_special_tokens(special)
    oracle.post_processor = loading.tokenizers.processors.TemplateProcessing(
        template, special_tokens=list(ids.items())
    )
    (folder := folder / "model").mkdir()
    oracle.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [ids[t] for t in stops]}))
    return folder


@pytest.fixture
def tea(tmp_path):
    return jsonl(tmp_path / "tea.jsonl", ["tea cup", ""])


@pytest.mark.parametrize(
    ("special", "files", "expected"),
    [
        (["<a>", "</s>"], {"eos_token": "<a>"}, "<a>"),
        (["<eos>", "</s>"], {"eos_token": "</s>", "chat_template": TURNS}, "</s>"),
        (["<a>", "<eos>"], {"eos_token": "<a>", "chat_template": TURNS}, "<eos>"),
        (["<|im_end|>", "<eos>"], {"eos_token": "<|im_end|>"}, "<eos>"),
        (["<a>", "<b>"], {"eos_token": "<a>", "chat_template": TURNS, "stops": ["<a>", "<b>"]}, "<b>"),
        (["<a>", "<eos>", "</s>"], {"eos_token": "<a>", "chat_template": TURNS, "pad_token": "</s>"}, "</s>"),
        (["<a>", "<eos>", "</s>"], {"eos_token": "<a>", "chat_template": TURNS, "stops": ["<eos>"]}, "<eos>"),
        (["<a>"], {"stops": ["<a>"]}, "<a>"),
        (["<a>", "<eos>", "</s>"], {"eos_token": "<a>", "chat_template": TURNS}, None),
        (["<a>", "<b>"], {"eos_token": "<a>", "chat_template": TURNS, "pad_token": "<b>"}, None),
        (["</s>"], {}, None),
    ],
)
def test_the_files_tell_the_end_of_a_text(tmp_path, tea, out, special, files, expected):
    source = model(tmp_path, special, **files)
    if expected is None:
        with pytest.raises(PackError, match="--separator"):
            tokenloom.pack(source, tea, format="megatron", output=out)
        assert not out.exists()
    else:
        tokenloom.pack(source, tea, format="megatron", output=out)
        end = 3 + special.index(expected)
        assert read_rows(out, "megatron") == [[0, 1, end], [end]]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("template", "asked", "usual", "in_llmc"),
    [
        ("<s> $A", {}, ([3], [4]), ([4, 3], [])),
        ("<s> $A </s>", {}, ([3], [4]), ([3], [4])),
        ("$A </s>", {}, ([], [4]), ([4], [])),
        ("</s> $A", {}, ([4], [4]), ([4], [])),
        ("<s> $A", {"separator": "<s>"}, ([3], []), ([3], [])),
        ("<s> $A", {"separator": False}, ([3], []), ([3], [])),
        ("<s> $A </s>", {"add_special_tokens": False}, ([], [4]), ([4], [])),
    ],
)
def test_nothing_is_doubled(tmp_path, tea, out, format, template, asked, usual, in_llmc):
    source = model(tmp_path, ["<s>", "</s>"], template, eos_token="</s>")
    counts = tokenloom.pack(source, tea, format=format, output=out, **asked).counts
    before, after = in_llmc if format == "llmc" else usual
    assert flat(read_rows(out, format)) == [*before, 0, 1, *after, *before, *after]
    assert counts.separators_in_text == 0


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("gemma3", ["<bos>"], "<eos>"),
        ("llama3", ["<|begin_of_text|>"], "<|end_of_text|>"),
        ("qwen3", [], "<|endoftext|>"),
        ("smollm2", [], "<|endoftext|>"),
        ("gpt-oss", [], "<|endoftext|>"),
        ("mistral", ["<s>"], "</s>"),
        ("t5", [], "</s>"),
        ("bert-uncased", ["[CLS]"], "[SEP]"),
    ],
)
def test_real_models(tea, out, name, before, after):
    path = loading.path_of(name)
    tokenloom.pack(path.parent, tea, format="megatron", output=out)
    *opening, closing = map(loading.oracle(name).token_to_id, [*before, after])
    assert read_rows(out, "megatron") == [
        [*opening, *ids, closing] for ids in oracle_ids(["tea cup", ""], path)
    ]


def test_the_commands_print_the_framing_and_count_unknown_tokens(command, tmp_path, out):
    source = model(tmp_path, ["<s>", "</s>"], "<s> ? $A", eos_token="</s>")
    corpus = jsonl(tmp_path / "a.jsonl", ["tea with milk", "cup", "mug"])
    done = command("pack", source, corpus, "--format", "megatron", "-o", out)
    assert "unknown    3 tokens\nframing    <s> (3) ? (2) DOCUMENT </s> (4)\n" in done.out
    assert json.loads((out / "manifest.json").read_text())["counts"]["unknown_tokens"] == 3
    for flags in ((), ("--no-special-tokens",)):
        counted = json.loads(command("count", source, "--json", *flags, "-f", corpus).out)
        assert (counted["unknown_tokens"], counted["dropped_characters"]) == (3, 0)


def test_text_never_makes_the_separator(tmp_path, out):
    source = model(tmp_path, ["</s>"], eos_token="</s>")
    tokenloom.pack(source, jsonl(tmp_path / "a.jsonl", ["tea </s> cup"]), format="megatron", output=out)
    assert flat(read_rows(out, "megatron")).count(3) == 1


def test_count_reports_dropped_characters(command, tmp_path):
    source = loading.written({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}, tmp_path)
    counted = json.loads(command("count", source, "abca", "--json").out)
    assert (counted["tokens"], counted["dropped_characters"], counted["unknown_tokens"]) == (2, 2, 0)


def test_a_last_row_is_not_filled_with_a_word(tmp_path, tea, out):
    with pytest.raises(PackError, match="fill the last row"):
        tokenloom.pack(model(tmp_path, []), tea, format="parquet", output=out, separator=False, row_length=5)


def test_a_resumed_run_keeps_its_date(pack, tmp_path, out, monkeypatch):
    class Yesteryear(datetime):
        @classmethod
        def now(cls):
            return datetime(1984, 1, 1)

    corpus = jsonl(tmp_path / "a.jsonl", [[{"role": "assistant", "content": "tea"}]] * 200, "messages")
    template = "{{ strftime_now('%Y') }}{% generation %}{{ messages[0].content }}{% endgeneration %}"
    asked = {"format": "parquet", "chat": True, "template": template, "shard_size": 30}
    with monkeypatch.context() as patch:
        patch.setattr(options, "datetime", Yesteryear)
        interrupt(pack, corpus, monkeypatch, **asked)
    pack(corpus, **asked)
    assert read_rows(out, "parquet") == oracle_ids(["1984tea"]) * 200
    finished = contents(out)
    pack(corpus, **asked)
    assert contents(out) == finished
