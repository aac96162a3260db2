"""Config files, against transformers."""

import json
import pickle
import warnings

import pytest
from transformers import AutoTokenizer

import tokenloom
from tests import loading, shared_data
from tests.formats import samples

ROLES = ("bos_token_id", "eos_token_id", "pad_token_id", "unk_token_id")
CHAT = [{"role": "user", "content": "tea?"}, {"role": "assistant", "content": "Yes."}]
GENERIC = {"tokenizer_class": "PreTrainedTokenizerFast"}


def with_example(folder, files):
    return samples.written(folder, {"tokenizer.json": loading.EXAMPLE.read_bytes()} | files)


def roles(tokenizer):
    return [getattr(tokenizer, role) for role in ROLES]


def token(content, **flags):
    return {
        "content": content,
        "lstrip": False,
        "rstrip": False,
        "normalized": False,
        "special": True,
    } | flags


@pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")
@pytest.mark.parametrize(
    "files",
    [
        {
            "tokenizer_config.json": {
                "bos_token": "<b>",
                "eos_token": "<e>",
                "additional_special_tokens": ["<x>"],
            }
        },
        {"tokenizer_config.json": {"eos_token": {"__type": "AddedToken", **token("<e>", lstrip=True)}}},
        {"tokenizer_config.json": {"pad_token": "<e>", "extra_special_tokens": ["<x>", "<b>"]}},
        {"tokenizer_config.json": {"extra_special_tokens": {"image_token": "<x>"}, "unk_token": None}},
        {
            "tokenizer_config.json": {
                "added_tokens_decoder": {"9001": token("<x>", rstrip=True), "9000": token("<e>")}
            }
        },
        {
            "tokenizer_config.json": {"eos_token": "<b>"},
            "special_tokens_map.json": {"eos_token": "<e>", "pad_token": "<x>"},
            "added_tokens.json": {"<x>": 9000, "teacup": 9001},
        },
        {
            "tokenizer_config.json": {"eos_token": "<b>", "added_tokens_decoder": {}},
            "special_tokens_map.json": {"eos_token": "<e>"},
        },
    ],
)
def test_spellings_of_transformers_4_and_5(files, tmp_path):
    folder = with_example(
        tmp_path / "a", files | {"tokenizer_config.json": files["tokenizer_config.json"] | GENERIC}
    )
    tokenizer, oracle = tokenloom.load(folder), AutoTokenizer.from_pretrained(folder)
    tokenizer.save(tmp_path / "b")
    text = "<b> a teacup <e> b <x> c"
    ids = oracle(text)["input_ids"]
    for ours in (tokenizer, tokenloom.load(tmp_path / "b"), pickle.loads(pickle.dumps(tokenizer))):
        assert (ours.encode(text).ids, roles(ours)) == (ids, roles(oracle))
        assert ours.decode(ids) == oracle.decode(ids, skip_special_tokens=True)
    saved = AutoTokenizer.from_pretrained(tmp_path / "b")
    assert (saved(text)["input_ids"], roles(saved)) == (ids, roles(oracle))


@pytest.mark.parametrize(
    "name", ["bert-uncased", "roberta", "t5", "smollm2", "mistral", "llama3", "bert-ner"]
)
def test_a_real_folder_and_its_saved_copy(name, tmp_path):
    folder = shared_data.zoo(name)
    tokenizer, oracle = tokenloom.load(folder), AutoTokenizer.from_pretrained(folder)
    assert roles(tokenizer) == roles(oracle)
    assert tokenizer.max_length == (oracle.model_max_length if oracle.model_max_length < 1e20 else None)
    tokenizer.save(tmp_path)
    saved = AutoTokenizer.from_pretrained(tmp_path)
    assert (roles(saved), saved.model_max_length) == (roles(oracle), oracle.model_max_length)
    assert (saved.chat_template, len(saved)) == (oracle.chat_template, len(oracle))
    for text in samples.TEXTS:
        assert saved(text)["input_ids"] == tokenizer.encode(text).ids


@pytest.mark.parametrize("name", ["sp-mistral-v3", "gguf-llama-spm", "gguf-falcon", "wav2vec2", "sp-xlnet"])
def test_transformers_loads_any_format_once_it_is_saved(name, tmp_path):
    tokenizer = tokenloom.load(shared_data.zoo(name))
    tokenizer.save(tmp_path, allow_differences=name in ("sp-xlnet", "gguf-falcon"))
    if name == "sp-xlnet":
        tokenizer = tokenloom.load(tmp_path)
    saved = AutoTokenizer.from_pretrained(tmp_path)
    assert roles(saved) == roles(tokenizer)
    for text in shared_data.tricky_texts():
        assert saved(text)["input_ids"] == tokenizer.encode(text).ids


def test_template_files_beat_the_config_and_unknown_keys_are_kept(tmp_path):
    files = {
        "tokenizer_config.json": GENERIC | {"chat_template": "old", "novel": {"key": [1]}},
        "chat_template.jinja": b"new",
        "additional_chat_templates/rag.jinja": b"rag",
    }
    tokenloom.load(with_example(tmp_path / "a", files)).save(tmp_path / "b")
    for folder in (tmp_path / "a", tmp_path / "b"):
        tokenizer = tokenloom.load(folder)
        texts = [tokenizer.render_chat(CHAT, template=name, adapt=False) for name in (None, "rag")]
        assert texts == ["new", "rag"]
        assert AutoTokenizer.from_pretrained(folder).chat_template == {"default": "new", "rag": "rag"}
    assert json.loads((tmp_path / "b/tokenizer_config.json").read_bytes())["novel"] == {"key": [1]}


def test_an_empty_template_file_is_no_template(tmp_path):
    files = {"tokenizer.json": loading.EXAMPLE.read_bytes(), "chat_template.jinja": b"\n"}
    with pytest.raises(tokenloom.ChatError, match="no chat template"):
        tokenloom.load(samples.written(tmp_path, files)).render_chat(CHAT)


def test_code_that_a_config_names_is_not_run(tmp_path):
    files = {
        "tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["own.Own", None]}, "tokenizer_class": "Own"},
        "own.py": f"open({str(tmp_path / 'ran')!r}, 'w')".encode(),
    }
    tokenloom.load(with_example(tmp_path / "a", files))
    assert not (tmp_path / "ran").exists()


def test_saving_never_replaces_the_source(tmp_path):
    tokenizer = tokenloom.load(with_example(tmp_path, {}))
    with pytest.raises(tokenloom.TokenloomError, match="loaded from there"):
        tokenizer.save(tmp_path)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (b'{"eos_token": "</s', "cut off"),
        ({"eos_token": 2}, r"\$\.eos_token"),
        ({"model_max_length": "long"}, r"\$\.model_max_length"),
        ({"added_tokens_decoder": {"x": token("a")}}, r"\$\.added_tokens_decoder"),
        ([], "expected `object`"),
    ],
)
def test_a_bad_config(config, message, tmp_path):
    with pytest.raises(tokenloom.LoadError, match=f"tokenizer_config.json(, line 1)?: .*{message}"):
        tokenloom.load(with_example(tmp_path, {"tokenizer_config.json": config}))


def test_the_low_id_sample_with_gpt2(tmp_path):
    config = shared_data.sample("low-id-config") / "tokenizer_config.json"
    with pytest.warns(tokenloom.TokenloomWarning, match="not the declared ones"):
        tokenizer = tokenloom.load(shared_data.zoo("gpt2"), config=config)
    files = [config, shared_data.zoo("gpt2") / "tokenizer.json"]
    oracle = AutoTokenizer.from_pretrained(samples.written(tmp_path, {f.name: f.read_bytes() for f in files}))
    text = " a ".join(
        entry["content"] for entry in json.loads(config.read_bytes())["added_tokens_decoder"].values()
    )
    assert (tokenizer.encode(text).ids, roles(tokenizer)) == (oracle(text)["input_ids"], roles(oracle))
    assert (tokenizer.token_to_id("<|talk|>"), tokenizer.max_length) == (50257, None)


def test_the_low_id_sample_with_its_own_kind_of_vocabulary(tmp_path):
    config = (shared_data.sample("low-id-config") / "tokenizer_config.json").read_bytes()
    specials = [entry["content"] for entry in json.loads(config)["added_tokens_decoder"].values()][:10]
    tokens, merges = samples.byte_level()
    vocab = {token: id for id, token in enumerate([*specials, *tokens])} | {"<|endoftext|>": 50256}
    files = {"tokenizer_config.json": config, "vocab.json": vocab, "merges.txt": "\n".join(merges).encode()}
    with warnings.catch_warnings(action="error"):
        tokenizer = tokenloom.load(samples.written(tmp_path, files))
    assert tokenizer.encode("".join(specials)).ids == list(range(10))


@pytest.mark.parametrize("path", ["", "tokenizer_config.json"])
def test_the_nanochat_sample_alone(path):
    with pytest.raises(tokenloom.LoadError, match=r"vocabulary is missing.*tokenizer\.json, tokenizer\.pkl"):
        tokenloom.load(shared_data.sample("nanochat-config") / path)


@pytest.mark.parametrize("file_name", ["tokenizer.pkl", "tokenizer.json"])
def test_the_nanochat_sample_beside_a_vocabulary(file_name, tmp_path):
    config = (shared_data.sample("nanochat-config") / "tokenizer_config.json").read_bytes()
    specials = {entry["content"]: int(id) for id, entry in json.loads(config)["added_tokens_decoder"].items()}
    vocab = json.loads((shared_data.zoo("gpt2") / "vocab.json").read_bytes())
    table = {samples.bytes_of(token): id for token, id in vocab.items() if id < 32759}
    encoding = samples.encoding(special_tokens=specials, table=table)
    folder = samples.written(
        tmp_path, {"tokenizer.pkl": pickle.dumps(encoding), "tokenizer_config.json": config}
    )
    if file_name == "tokenizer.json":
        tokenloom.load(folder / "tokenizer.pkl").save(folder / file_name)
    with warnings.catch_warnings(action="error"):
        tokenizer = tokenloom.load(folder)
    for text in samples.TEXTS:
        assert tokenizer.encode(text).ids == encoding.encode_ordinary(text)
        assert tokenizer.decode(encoding.encode_ordinary(text)) == text
    assert (roles(tokenizer), tokenizer.max_length) == ([32759, 32759, None, None], 2048)
    question, answer = (encoding.encode_ordinary(message["content"]) for message in CHAT)
    chat = tokenizer.encode_chat(CHAT)
    assert chat.ids == [32759, 32760, *question, 32761, 32762, *answer, 32763]
    assert list(chat.assistant_mask) == [0] * (len(question) + 4) + [1] * (len(answer) + 1)
