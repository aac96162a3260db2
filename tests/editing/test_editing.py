"""`with_config` and `with_renamed_tokens`, judged by what transformers makes of the saved folder."""

import json
import pickle
import shutil

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoTokenizer

import tokenloom
from tokenloom import TokenloomError

WORDS = ["<s>", "</s>", "<unk>", "<end>", "[unused0]", "tea", "pot", "user"]
TEMPLATE = "{% for m in messages %}<s>{{ m.content + '<end>' }}{% endfor %}"
CHAT = [{"role": "user", "content": "tea"}]


def folder_with(path, *, single="<s> $A </s>", pair="<s> $A </s> <s> $B </s>", generation=None, **config):
    backend = Tokenizer(models.WordLevel({word: id for id, word in enumerate(WORDS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.add_special_tokens(WORDS[:4])
    backend.post_processor = processors.TemplateProcessing(single, pair, [("<s>", 0), ("</s>", 1)])
    backend.enable_padding(pad_id=1, pad_token="</s>")
    path.mkdir()
    backend.save(str(path / "tokenizer.json"))
    roles = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "</s>", "unk_token": "<unk>"}
    files = {
        "tokenizer_config.json": roles | {"chat_template": TEMPLATE, "mine": {"a": "<end>"}} | config,
        "generation_config.json": generation or {"eos_token_id": 1, "temperature": 0.6},
        "config.json": {"model_type": "llama", "vocab_size": 8, "eos_token_id": 1},
    }
    for name, document in files.items():
        (path / name).write_text(json.dumps(document))
    return path


def read(path):
    return json.loads(path.read_text())


@pytest.fixture
def tok(tmp_path):
    return tokenloom.load(folder_with(tmp_path / "source"))


def test_new_roles_reach_every_file_even_through_a_pickle(tok, tmp_path):
    edited = tok.with_config(eos_token="<end>", pad_token="<pad>", model_max_length=9, padding_side="left")
    shutil.rmtree(tmp_path / "source")
    pickle.loads(pickle.dumps(edited)).save(out := tmp_path / "out")
    theirs = AutoTokenizer.from_pretrained(out)
    assert theirs("tea", "pot").input_ids == edited.encode("tea", "pot").ids == [0, 5, 3, 0, 6, 3]
    assert (theirs.eos_token_id, theirs.pad_token_id, theirs.model_max_length) == (3, 8, 9)
    assert edited.encode("tea", padding=4).ids == [8, 0, 5, 3]
    assert read(out / "tokenizer.json")["padding"]["pad_id"] == 8
    assert read(out / "generation_config.json") == {"eos_token_id": 3, "pad_token_id": 8, "temperature": 0.6}
    assert read(out / "config.json")["eos_token_id"] == 3
    assert read(out / "tokenizer_config.json")["mine"] == {"a": "<end>"}
    assert tok.encode("tea").ids == [0, 5, 1]


@pytest.mark.parametrize(
    ("stops", "template", "wanted"),
    [
        ([1, 2], TEMPLATE, [3, 1, 2]),
        ([1, 3], TEMPLATE, [1, 3]),
        (2, TEMPLATE, [3, 2]),
        (1, "{{ 1 }}</s>", [3, 1]),
    ],
)
def test_no_stop_id_in_use_is_lost(tmp_path, stops, template, wanted):
    source = folder_with(tmp_path / "source", generation={"eos_token_id": stops}, chat_template=template)
    tokenloom.load(source).with_config(eos_token="<end>").save(tmp_path / "out")
    assert read(tmp_path / "out/generation_config.json")["eos_token_id"] == wanted


def test_a_model_at_the_output_keeps_its_settings(tok, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "model.safetensors").write_bytes(b"x")
    (file := out / "generation_config.json").write_text(text := '{"eos_token_id": [1, 2], "top_k": 5}')
    tok.save(out)
    assert file.read_text() == text
    tok.with_config(eos_token="<end>").save(out)
    assert read(file) == {"eos_token_id": [3, 1, 2], "top_k": 5}


def test_an_unedited_tokenizer_saves_its_stop_ids(tok, tmp_path):
    tok.save(tmp_path / "out")
    assert read(tmp_path / "out/generation_config.json") == read(tmp_path / "source/generation_config.json")
    assert not (tmp_path / "out/config.json").exists()


def test_the_config_states_a_prefix_space_for_transformers_4(tmp_path):
    backend = Tokenizer(models.BPE({"Ġ": 0, "a": 1}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenloom.load(backend).with_config(pad_token="<pad>").save(tmp_path)
    assert read(tmp_path / "tokenizer_config.json")["add_prefix_space"] is True


def test_a_token_that_is_both_bos_and_eos(tmp_path):
    layout = {"single": "</s> $A </s>", "pair": "</s> $A </s> </s> $B </s>"}
    tok = tokenloom.load(folder_with(tmp_path / "source", bos_token="</s>", **layout))
    assert tok.with_config(eos_token="<end>").encode("tea", "pot").ids == [1, 5, 3, 1, 6, 3]
    assert tok.with_config(bos_token="<s>").encode("tea", "pot").ids == [0, 5, 1, 0, 6, 1]


def test_ends_are_added_and_removed(tok):
    bare = tok.with_config(add_bos_token=False, add_eos_token=False)
    assert bare.encode("tea", "pot").ids == [5, 6]
    assert bare.with_config(add_eos_token=True).encode("tea", "pot").ids == [5, 1, 6, 1]
    example = tokenloom.load("example")
    ids = example.with_config(add_eos_token=True).encode("Hello").ids
    assert ids == [*example.encode("Hello").ids, example.eos_token_id]


@pytest.mark.filterwarnings("ignore:.*that the vocabulary lacks")
def test_a_language_chooses_the_templates_tokens(tmp_path):
    languages = {"additional_special_tokens": ["eng_Latn", "deu_Latn"], "tokenizer_class": "NllbTokenizer"}
    tok = tokenloom.load(folder_with(tmp_path / "source", **languages)).with_config(src_lang="deu_Latn")
    tok.save(tmp_path / "out")
    theirs = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert (
        theirs.convert_ids_to_tokens(theirs("tea").input_ids)
        == tok.encode("tea").tokens
        == ["deu_Latn", "tea", "</s>"]
    )


def test_special_tokens_can_be_split_by_default(tok):
    assert 3 not in tok.with_config(split_special_tokens=True).encode("<end>").ids


def test_none_clears(tok, tmp_path):
    tok.with_config(model_max_length=5).with_config(
        bos_token=None, chat_template=None, model_max_length=None
    ).save(tmp_path / "out")
    theirs, ours = AutoTokenizer.from_pretrained(tmp_path / "out"), tokenloom.load(tmp_path / "out")
    assert theirs.bos_token is theirs.chat_template is ours.max_length is None


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"pad_tokn": "x"}, "Did you mean pad_token"),
        ({"audio_token": "x"}, "not a key"),
        ({"src_lang": "de_DE"}, "would do nothing"),
        ({"do_lower_case": True}, "bare vocabulary"),
        ({"pad_token": 3}, "pad_token cannot be 3"),
        ({"pad_token": ""}, "one or more"),
        ({"model_max_length": 0}, "at least 1"),
        ({"padding_side": "up"}, "padding_side cannot"),
        ({"chat_template": "chat.jinja"}, "must be Jinja text"),
        ({"chat_template": "{% for %}"}, "template"),
        ({"unk_token": "<new>"}, "model's own vocabulary"),
    ],
)
def test_bad_settings(tok, values, message):
    with pytest.raises(TokenloomError, match=message):
        tok.with_config(**values)


def test_a_name_changes_everywhere(tok, tmp_path):
    names = {
        "</s>": "<eos>",
        "<end>": "<it's \\ {{over}}>",
        "<s>": "{%",
        "<unk>": "<?>",
        "[unused0]": "[TEA]",
    }
    edited = tok.with_renamed_tokens(names)
    assert edited.get_vocab() == {names.get(word, word): id for id, word in enumerate(WORDS)}
    edited.save(out := tmp_path / "out")
    theirs = AutoTokenizer.from_pretrained(out)
    assert theirs("[TEA] cup<eos>").input_ids == edited.encode("[TEA] cup<eos>").ids == [0, 4, 2, 1, 1]
    assert theirs.apply_chat_template(CHAT)["input_ids"] == edited.encode_chat(CHAT).ids == [0, 5, 3]
    assert not [old for old in names for file in out.iterdir() if old in file.read_text()]


def test_two_names_are_swapped(tok):
    swapped = tok.with_renamed_tokens({"<s>": "<end>", "<end>": "<s>"})
    assert swapped.render_chat(CHAT) == "<end>tea<s>"
    assert swapped.encode_chat(CHAT).ids == tok.encode_chat(CHAT).ids


def test_refused_names(tok):
    example = tokenloom.load("example")
    in_parts = tok.with_config(chat_template="{{ '<' + 'end>' }}")
    by_role = tok.with_tokens(["user"]).with_config(chat_template="{{ messages[0].role == 'user' }}")
    for tokenizer, names, message in [
        (tok, {"<none>": "x"}, "no such token"),
        (tok, {"<end>": "tea"}, "two ids"),
        (tok, {"<end>": "x", "<s>": "x"}, "two ids"),
        (example, {"Hello": "<x>"}, "the merge of"),
        (example, {"~": "<x>"}, "a symbol"),
        (in_parts, {"<end>": "<x>"}, "from parts"),
        (by_role, {"user": "<x>"}, "role or a key"),
    ]:
        with pytest.raises(TokenloomError, match=message):
            tokenizer.with_renamed_tokens(names)


def test_an_end_is_added_to_a_template_that_names_an_undefined_token(tmp_path):
    folder_with(tmp_path / "broken", bos_token="<end>")
    file = tmp_path / "broken/tokenizer.json"
    document = json.loads(file.read_text())
    del document["post_processor"]["special_tokens"]["<s>"]
    file.write_text(json.dumps(document))
    edited = tokenloom.load(tmp_path / "broken").with_config(add_bos_token=True)
    with pytest.raises(tokenloom.EncodeError, match="<s>"):
        edited.encode("tea")
