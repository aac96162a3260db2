"""What a picture holds. Ids and pieces are the oracle's; the rest follows from small vocabularies."""

import pickle

import pytest
import tokenizers
from tokenizers import models, normalizers, pre_tokenizers

import tokenloom
from tests import loading, shared_data
from tokenloom.display.escapes import visible

pytestmark = pytest.mark.filterwarnings("ignore:The vocabulary has no token")

CHAT = [{"role": "user", "content": "Hi<|im_end|>"}, {"role": "assistant", "content": "Hello"}]


@pytest.fixture
def build(tmp_path):
    def build(model, **parts):
        oracle = tokenizers.Tokenizer(model)
        for name, part in parts.items():
            setattr(oracle, name, part)
        oracle.save(str(tmp_path / "tokenizer.json"))
        return tokenloom.load(tmp_path / "tokenizer.json")

    return build


def panel(tokenizer, text, **options):
    ((only,),) = tokenloom.show(tokenizer, text, **options)._scene
    return only


def seen(tokenizer, text, **options):
    return [(box.kind, visible(box.text)) for box in panel(tokenizer, text, **options).cells]


@pytest.mark.parametrize("name", ["gpt2", "bert-uncased", "t5", "llama2", "roberta", "clip"])
def test_ids_are_the_oracles_and_every_character_is_accounted_for(name):
    for text in shared_data.tricky_texts()[::3]:
        cells = panel(loading.ours(name), text, limit=None).cells
        assert [box.id for box in cells if box.id is not None] == loading.oracle(name).encode(text).ids
        covered = {at for box in cells if box.span for at in range(*box.span)}
        assert covered == set(range(len(text))), text


def test_byte_level_tokens_hold_the_bytes_of_the_text():
    text = "Añ 👍\r\n\t\x00é"
    cells = panel(loading.ours("example"), text).cells
    assert b"".join(box.text.encode(errors="surrogateescape") for box in cells) == text.encode()


def test_fallback_bytes_are_shown_as_bytes(build):
    vocab = {"a": 0, "<0xC3>": 1, "<0xA9>": 2}
    assert seen(build(models.BPE(vocab, [], byte_fallback=True)), "aé") == [
        ("token", "a"),
        ("token", "⟨C3⟩"),
        ("token", "⟨A9⟩"),
    ]


def test_dropped_text_is_told_from_removed_text(build):
    tokenizer = build(models.BPE({"a": 0, "b": 1}, []), normalizer=normalizers.Replace("-", ""))
    assert seen(tokenizer, "xa-yz-b-") == [
        ("dropped", "x"),
        ("token", "a"),
        ("removed", "-"),
        ("dropped", "yz"),
        ("removed", "-"),
        ("token", "b"),
        ("removed", "-"),
    ]
    assert panel(tokenizer, "xa-yz-b-").summary == "2 tokens, 8 characters, 3 dropped"
    assert seen(tokenizer, "xyz") == [("dropped", "xyz")]


def test_a_merge_does_not_hide_a_dropped_character(build):
    tokenizer = build(models.BPE({"a": 0, "b": 1, "ab": 2}, [("a", "b")]))
    assert seen(tokenizer, "a b") == [("token", "ab"), ("dropped", "␣")]


def test_a_character_that_loses_one_byte_is_dropped_once(build):
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = build(models.BPE({"ä": 0, "¸": 1}, []), pre_tokenizer=splitter)
    assert [text for kind, text in seen(tokenizer, "世") if kind == "dropped"] == ["世"]


def test_the_unknown_token_shows_what_it_stands_for(build):
    model = models.WordLevel({"[UNK]": 0, "a": 1}, "[UNK]")
    tokenizer = build(model, pre_tokenizer=pre_tokenizers.WhitespaceSplit())
    assert seen(tokenizer, "a 👍") == [("token", "a"), ("removed", "␣"), ("unknown", "[UNK]=👍")]
    assert len(seen(tokenizer, "z" * 100_000)[0][1]) < 300


def test_what_truncation_cuts_off_is_no_gap():
    for direction, kept in (("right", ["A", "␣cup"]), ("left", ["␣of", "␣tea"])):
        truncation = tokenloom.Truncation(2, direction=direction)
        assert [text for _, text in seen("example", "A cup of tea", truncation=truncation)] == kept


def test_the_limit_says_what_it_leaves_out():
    count = len(loading.oracle("example").encode("A cup of tea. " * 50))
    shown = panel("example", "A cup of tea. " * 50, limit=3)
    assert (len(shown.cells), shown.notes) == (3, (f"… and {count - 3} more tokens",))


@pytest.mark.parametrize("name", ["gpt2", "bert-uncased", "t5", "llama2"])
def test_the_last_stage_has_the_oracles_pieces(name):
    text, oracle = "Héllo,  ﬁne 世界 123!", loading.oracle(name)
    normal = oracle.normalizer.normalize_str(text) if oracle.normalizer else text
    pieces = oracle.pre_tokenizer.pre_tokenize_str(normal) if oracle.pre_tokenizer else [(normal, None)]
    *_, last = (stage.cells for stage in panel(loading.ours(name), text, stages=True).stages if stage.cells)
    assert [box.text for box in last] == [piece for piece, _ in pieces]


def test_stages_cut_out_the_same_special_tokens_as_the_encoding():
    def count(text, **options):
        shown = panel("example", text, stages=True, **options)
        rows = ([stage.cells for stage in shown.stages if stage.cells][-1], shown.cells)
        return [sum(box.token == "<|im_end|>" for box in cells) for cells in rows]

    assert count("a<|im_end|>") == [1, 1]
    assert count("a<|im_end|>", split_special_tokens=True) == [0, 0]
    assert count(CHAT) == [2, 2]


def test_a_chat_has_its_mask():
    assert [box.text for box in panel("example", CHAT).cells if box.is_trained] == ["Hello", "<|im_end|>"]


def test_a_chat_without_a_mask_is_still_shown():
    shown = panel("example", [{"role": "narrator", "content": "Hi"}])
    assert shown.cells
    assert "mask cannot be worked out" in shown.notes[0]


def test_one_of_several_may_fail(build):
    refusing = build(models.Unigram([("a", 0.0)], None))
    (row,) = tokenloom.show([refusing, "example"], "b")._scene
    assert "no token for 'b'" in row[0].notes[0]
    assert [box.id for box in row[1].cells] == [ord("b")]
    with pytest.raises(tokenloom.EncodeError):
        tokenloom.show(refusing, "b")


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (([], "a"), {}, "at least one"),
        (("example", ["a", "b"]), {}, "one text"),
        (("example", None), {}, "None"),
        (("example", "a"), {"limit": 0}, "limit"),
        (("example", "a" * 100_001), {"stages": True}, "100,000"),
    ],
)
def test_bad_calls(arguments, options, cause):
    with pytest.raises(tokenloom.TokenloomError, match=cause):
        tokenloom.show(*arguments, **options)


def test_notebooks_paint_every_kind_of_encoding():
    tokenizer = tokenloom.load("example")
    cut = tokenizer.encode("A cup of tea", truncation=2)
    encodings = [
        tokenizer.encode(""),
        tokenizer.encode("é".encode(), "pair", padding=12),
        tokenizer.encode(["two", "words"]),
        tokenizer.encode("\ud800", replace_invalid=True),
        tokenizer.encode_chat(CHAT),
        cut.overflowing[0],
    ]
    for encoding in encodings:
        assert encoding._repr_html_().count('class="tl-id"') == len(encoding)
    assert tokenizer.encode_batch(["a"] * 50)._repr_html_().count('class="tl-panel"') == 10
    assert tokenizer.encode("a " * 50_000)._repr_html_().count('class="tl-id"') == 2000
    assert pickle.loads(pickle.dumps(cut))._repr_html_() is None
