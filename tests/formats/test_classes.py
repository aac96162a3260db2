"""Every class of transformers 4.57 is run as `make classes` recorded it, or is refused by name."""

import json
import pickle
import shutil

import pytest
import tokenizers

import tokenloom
from tests import shared_data
from tests.formats import class_folders, compare_classes, samples
from tokenloom.formats import portable, tokenizer_json
from tokenloom.formats.hf_classes import CLASSES, table
from tokenloom.tokenizer import core_of

RECORDED = json.loads(compare_classes.RECORD.read_bytes())
CASES = class_folders.cases()
CONFIG = "tokenizer_config.json"


def folder_of(name, path, **settings):
    return class_folders.write(name, settings, path)


def with_settings(source, target, **settings):
    shutil.copytree(source, target)
    return samples.written(target, {CONFIG: json.loads((target / CONFIG).read_bytes()) | settings})


def test_the_table_names_every_class_once():
    names = [name for cls in table._ROWS for name in cls.names.split()]
    assert sorted(names) == RECORDED["classes"].split()
    assert table.LISTS["model_types"].keys() <= CLASSES.keys()


def test_the_manual_has_the_table():
    manual = (compare_classes.RECORD.parents[2] / "docs/reference/classes.md").read_text(encoding="utf-8")
    for table_text in compare_classes.manual_tables():
        assert table_text in manual, "Paste in what compare_classes.manual_tables gives."


@pytest.mark.parametrize("case", CASES)
def test_a_class_gives_what_transformers_gave(case, tmp_path):
    name, settings = CASES[case]
    files, special, expected = RECORDED[case]
    folder = folder_of(name, tmp_path, **settings)
    if compare_classes.digest_of_files(folder) != files:
        assert name in CLASSES and any(path.suffix not in (".json", ".txt") for path in folder.iterdir())
        pytest.skip("this sentencepiece trains another model than the recorded one")
    assert compare_classes.digest(compare_classes.ours(name, folder, special)) == expected


@pytest.mark.parametrize("name", ["Marian", "M2M100", "Phobert", "Albert", "Siglip", "Vits", "Dia", "Esm"])
def test_a_pickle_and_a_long_batch_give_the_same(name, tmp_path):
    tokenizer = tokenloom.load(folder_of(name, tmp_path))
    copy = pickle.loads(pickle.dumps(tokenizer))
    texts = class_folders.TEXTS
    expected = [tokenizer.encode(text) for text in texts]
    assert [row.ids for row in copy.encode_batch(texts * 40)] == [row.ids for row in expected] * 40
    assert all(len(row.offsets) == len(row.tokens) == len(row.ids) for row in expected)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("Whisper", {"language": "fr"}), ("Llama", {"legacy": False}), ("Vits", {}), ("ByT5", {}), ("Esm", {})],
)
def test_settings_survive_saving(name, settings, tmp_path):
    tokenizer = tokenloom.load(folder_of(name, tmp_path / "a", **settings))
    tokenizer.save(tmp_path / "b")
    saved = tokenloom.load(tmp_path / "b")
    for text in class_folders.TEXTS:
        assert saved.encode(text).ids == tokenizer.encode(text).ids


@pytest.mark.parametrize("name", ["Marian", "Phobert", "Dia"])
def test_tokenizer_json_refuses_a_second_vocabulary(name, tmp_path):
    with pytest.raises(tokenloom.TokenloomError, match=r"ids would change|cannot hold"):
        tokenloom.load(folder_of(name, tmp_path / "a")).save(tmp_path / "b.json")


@pytest.mark.parametrize("name", ["Marian", "M2M100", "Albert", "Siglip", "Dia"])
def test_the_nearest_tokenizer_json_agrees_on_plain_text(name, tmp_path):
    tokenizer = tokenloom.load(folder_of(name, tmp_path))
    nearest = tokenizers.Tokenizer.from_buffer(tokenizer_json.dump(portable.nearest(core_of(tokenizer).spec)))
    assert nearest.encode("the").ids == tokenizer.encode("the").ids


@pytest.mark.parametrize("name", [name for name, cls in CLASSES.items() if cls.model is None])
def test_a_class_is_refused_by_name(name, tmp_path):
    files = {
        "vocab.txt": "\n".join(samples.WORD_PIECES).encode(),
        CONFIG: {"tokenizer_class": f"{name}Tokenizer"},
    }
    with pytest.raises(tokenloom.LoadError, match=f"'{name}Tokenizer' is not run here: it needs") as caught:
        tokenloom.load(samples.written(tmp_path, files))
    assert caught.value.code == "unsupported-class"


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("Bert", {"tokenizer_class": "Novel"}, "'Novel'.*Python code"),
        ("Bert", {"auto_map": {"AutoTokenizer": ["own.Own", None]}}, "Python code"),
        ("Bert", {"tokenizer_class": "T5Tokenizer"}, "spiece.model"),
        ("Bert", {"never_split": ["a.b"]}, "never_split"),
        ("Bert", {"do_basic_tokenize": False}, "do_basic_tokenize"),
        ("BertJapanese", {"word_tokenizer_type": "mecab"}, "MeCab"),
        ("Bertweet", {"normalization": True}, "normalization"),
        ("Vits", {"phonemize": True}, "eSpeak"),
        ("T5", {"sp_model_kwargs": {"enable_sampling": True}}, "sp_model_kwargs"),
        ("Nllb", {"src_lang": "French"}, "src_lang.*French"),
        ("Whisper", {"language": "elvish"}, "language.*elvish"),
        ("GPT2", {"split_special_tokens": "yes"}, "wrong value"),
    ],
)
def test_a_setting_that_is_not_run_is_an_error(name, settings, cause, tmp_path):
    with pytest.raises(tokenloom.LoadError, match=cause):
        tokenloom.load(folder_of(name, tmp_path, **settings))


def test_a_class_that_needs_more_than_its_tokenizer_json_is_refused(tmp_path):
    tokenloom.load("example").save(tmp_path)
    samples.written(tmp_path, {CONFIG: {"tokenizer_class": "RoFormerTokenizerFast"}})
    with pytest.raises(tokenloom.LoadError, match="Jieba"):
        tokenloom.load(tmp_path)


def test_split_special_tokens_in_the_config_is_the_default(tmp_path):
    tokenizer = tokenloom.load(folder_of("GPT2", tmp_path / "a", split_special_tokens=True))
    tokenizer.save(tmp_path / "b")
    for one in (tokenizer, pickle.loads(pickle.dumps(tokenizer)), tokenloom.load(tmp_path / "b")):
        assert one.count("<|endoftext|>") == len(one.encode_batch(["<|endoftext|>"])[0]) > 1
        assert one.encode("<|endoftext|>", split_special_tokens=False).ids == [one.eos_token_id]


def test_fix_mistral_regex(tmp_path):
    folder = with_settings(shared_data.zoo("qwen3"), tmp_path / "a", fix_mistral_regex=True)
    # Mistral's pattern has no rule for contractions, and parts words at a capital.
    assert tokenloom.load(folder).encode("iPhone").tokens == ["i", "Phone"]
    assert tokenloom.load(shared_data.zoo("qwen3")).encode("iPhone").tokens == ["iPhone"]


def test_whispers_language_counts_with_a_tokenizer_json(tmp_path):
    folder = with_settings(shared_data.zoo("whisper"), tmp_path / "a", language="french", task="transcribe")
    assert tokenloom.load(folder).encode("thé").ids == [50258, 50265, 50359, 50363, 392, 526, 50257]


def test_a_special_word_delimiter_still_parts_words(tmp_path):
    declared = {"4": {"content": "|", "special": True}, "0": {"content": "<pad>", "special": True}}
    folder = with_settings(shared_data.zoo("wav2vec2"), tmp_path / "a", added_tokens_decoder=declared)
    assert tokenloom.load(folder).decode([6, 8, 0, 8, 4, 11, 8, 6]) == "TOO HOT"


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("mbart-de", "a", [7, 2, 5453]),
        ("camembert", "a", [5, 33, 6]),
        ("pegasus", "a", [114, 1]),
        ("yuan2", "Walk", [1, 12878, 2]),
        ("japanese-char", "Walk", [1, 350, 72, 122, 292, 2]),
    ],
)
def test_a_real_folder(name, text, ids):
    assert tokenloom.load(shared_data.real_input("folders", name)).encode(text).ids == ids


@pytest.mark.parametrize(
    "name", ["wav2vec2-bisaya", "chinese-llama-2", "clip-cascade", "marian-en-pt", "phobert"]
)
def test_a_real_folder_decodes_its_ids(name):
    tokenizer = tokenloom.load(shared_data.real_input("folders", name))
    assert tokenizer.decode(tokenizer.encode("hot tea").ids) == "hot tea"


@pytest.mark.parametrize("name", ["Marian", "M2M100", "Albert", "Camembert", "Phobert"])
def test_what_tokenizer_json_cannot_hold_is_saved_with_its_class(name, tmp_path):
    source, target = folder_of(name, tmp_path / "source"), tmp_path / "saved"
    edited = tokenloom.load(source).with_tokens(["zzq"]).with_config(model_max_length=77)
    for _ in range(2):
        edited.save(target)
    for file in CLASSES[name].files.split():
        assert (target / file).read_bytes() == (source / file).read_bytes()
    saved = tokenloom.load(target)
    assert core_of(saved).config.max_length == 77
    for text in (*class_folders.TEXTS, "a zzq b"):
        assert saved.encode(text).ids == edited.encode(text).ids
    (target / CLASSES[name].files.split()[0]).write_bytes(b"another model's")
    with pytest.raises(tokenloom.TokenloomError, match="would contradict"):
        edited.save(target)


def test_a_folder_saved_with_its_class_keeps_its_settings_and_refuses_other_edits(tmp_path):
    tokenizer = tokenloom.load(folder_of("M2M100", tmp_path / "source"))
    tokenizer.save(tmp_path / "saved")
    french = tokenloom.load(tmp_path / "saved").with_config(src_lang="fr")
    assert french.encode("a").tokens[0] == "__fr__"
    with pytest.raises(tokenloom.TokenloomError, match="ids would change"):
        tokenizer.with_config(add_eos_token=False).save(tmp_path / "other")


@shared_data.needs_shared
@pytest.mark.parametrize("at_one", ["1", "6"])
def test_camembert_with_eos_for_padding(at_one, tmp_path):
    """The ids are transformers 4.57's. It declares EOS twice when it saves such a folder."""
    source = shared_data.real_input("folders", "camembert")
    declared = json.loads((source / CONFIG).read_bytes())["added_tokens_decoder"]
    declared["1"] = declared[at_one]
    folder = with_settings(source, tmp_path / "a", pad_token="</s>", added_tokens_decoder=declared)
    assert tokenloom.load(folder).encode("a</s><pad>").ids == [5, 33, 6, 2840, 10425, 1423, 6]
