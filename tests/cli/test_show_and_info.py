import json
from pathlib import Path

import pytest
import tokenizers
from tokenizers import models

from tests import loading, shared_data

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


def saved(model, name="tokenizer.json"):
    tokenizers.Tokenizer(model).save(name)
    return name


def test_show_as_json(command, example_oracle):
    first, second = json.loads(command("show", "example", "Añ tea", "-w", "example", "--json").out)
    expected = example_oracle.encode("Añ tea")
    assert first == second
    assert [(box["id"], box["token"]) for box in first["cells"]] == [
        *zip(expected.ids, expected.tokens, strict=True)
    ]


def test_every_way_to_ask_for_a_page_gives_the_same(command):
    page = command("show", "example", "Hi", "--html").out
    assert page.startswith("<!doctype html>")
    assert command("show", "example", "Hi", "-o", "-").out == page
    for name, option in (("a.html", "--output"), ("b.html", "--html")):
        assert command("show", "example", "Hi", option, name).out == ""
        assert Path(name).read_text(encoding="utf-8") == page


def test_a_page_never_replaces_an_input(command):
    Path("in.html").write_text("Hi")
    source = saved(models.BPE({"H": 0, "i": 1}, []))
    for output in ("in.html", f"./{source}"):
        before = Path(output).read_bytes()
        result = command("show", source, "-f", "in.html", "-o", output)
        assert (result.status, Path(output).read_bytes()) == (2, before)


def test_the_limit_holds_across_texts(command):
    Path("rows.jsonl").write_text('{"text": "Hello"}\n' * 100)
    result = command("show", "example", "-f", "rows.jsonl", "--limit", 3)
    assert (result.status, result.out.count("Hello")) == (0, 3)
    assert "rows.jsonl, line 4" in result.err
    assert command("show", "example", "-f", "rows.jsonl", "--limit", 0).out.count("Hello") == 100


def test_dropped_text_is_shown_and_needs_no_warning(command):
    result = command("show", saved(models.BPE({"a": 0}, [])), "a b")
    assert (result.out.split("\n")[1:3], result.err) == (["a ␣b", "0 dropped"], "")


def test_a_chat_from_a_file(command):
    Path("chat.json").write_text(json.dumps(CHAT))
    (panel,) = json.loads(command("show", "example", "--chat", "chat.json", "--json").out)
    assert [box["shown"] for box in panel["cells"] if box["assistant"]] == ["Hello", "<|im_end|>"]


@pytest.mark.parametrize(
    ("variables", "is_colored"),
    [({}, False), ({"FORCE_COLOR": "1"}, True), ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False)],
)
def test_color(command, monkeypatch, variables, is_colored):
    for name in ("FORCE_COLOR", "NO_COLOR"):
        monkeypatch.setenv(name, variables.get(name, ""))
    assert ("\x1b[" in command("show", "example", "Hi").out) == is_colored


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("example", "Hi"), "--with"),
        (("Hi", "--html", "--json"), "Drop one"),
        (("Hi", "--chat", "--no-special-tokens"), "not for chats"),
        (("Hi", "--with", "none.json"), "none.json: no such file"),
        (("Hi", "-o", "no/folder.html"), "cannot be written"),
    ],
)
def test_mistakes(command, arguments, cause):
    result = command("show", "example", *arguments)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err


def test_info_counts_each_token_for_one_script(command):
    groups = {
        "Latin": ["a", "##é", "1a", "[UNK]"],
        "Cyrillic": ["##я", "яa"],
        "Han": ["世"],
        "digits": ["▁12", "1."],
        "punctuation and symbols": ["##", "##!"],
        "emoji": ["👍"],
        "white space": ["▁▁"],
        "other scripts": ["ᚠ"],
    }
    vocab = {token: id for id, token in enumerate(token for tokens in groups.values() for token in tokens)}
    facts = json.loads(command("info", saved(models.WordPiece(vocab)), "--json").out)
    assert facts["scripts"] == {name: len(tokens) for name, tokens in groups.items()}


@pytest.mark.parametrize(
    ("model", "fate"),
    [
        (lambda: models.BPE({"a": 0}, []), "is dropped"),
        (lambda: models.BPE({"?": 0}, [], unk_token="?"), "becomes '?'"),
        (lambda: models.BPE({"a": 0}, [], unk_token="?"), "is an error"),
        (lambda: models.Unigram([("a", 0.0)], None), "is an error"),
        (lambda: models.BPE({"<0x41>": 0}, [], byte_fallback=True), "242 of UTF-8's 243 have no token"),
    ],
)
def test_info_says_what_becomes_of_unknown_text(command, model, fate):
    assert fate in command("info", saved(model())).out


def test_info_counts_a_repeated_token(command):
    facts = json.loads(command("info", saved(models.Unigram([("a", 0.0), ("a", 0.0)], 0)), "--json").out)
    assert facts["scripts"] == {"Latin": 1, "repeats of another token": 1}


def test_info_gives_the_reason_for_a_slow_path(command):
    source = saved(models.BPE({"a": 0, "aa": 1}, [("a", "a")], dropout=0.5))
    assert "no   cache of ids: dropout makes merges random" in command("info", source).out


def test_info_escapes_what_a_file_says(command):
    controls = "\x1b[2J\u202e\n"
    oracle = tokenizers.Tokenizer(models.WordLevel({controls: 0}, controls))
    oracle.add_special_tokens([controls])
    oracle.post_processor = tokenizers.processors.BertProcessing((controls, 0), (controls, 0))
    oracle.enable_padding(pad_token=controls)
    oracle.save("tokenizer.json")
    result = command("info", "tokenizer.json")
    assert result.status == 0
    assert result.out.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["bert-uncased", "t5", "roberta"])
def test_info_agrees_with_the_oracle(command, name):
    facts = json.loads(command("info", loading.path_of(name), "--json").out)
    oracle = loading.oracle(name)
    assert facts["vocab_size"] == sum(facts["scripts"].values()) == oracle.get_vocab_size()
    assert facts["largest_id"] == max(oracle.get_vocab().values())
    specials = {id: token.content for id, token in oracle.get_added_tokens_decoder().items() if token.special}
    assert {each["id"]: each["token"] for each in facts["special_tokens"]} == specials


@pytest.mark.parametrize("name", ["char-bpe", "empty-bpe", "byte-unigram"])
def test_the_samples(command, name):
    assert command("info", shared_data.sample(name)).status == 0
    shown = command("show", shared_data.sample(name), "a b", "--stages")
    assert (shown.status, "dropped" in shown.out) == (0, name != "byte-unigram")
