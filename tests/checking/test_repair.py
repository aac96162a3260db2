"""Where repair writes, and what it keeps. Each fix is tested beside its rule."""

import pytest

import tokenloom
from tests.checking.files import TEXT, added, config, framed, healthy, load_oracle, oracle, table, without
from tests.formats.samples import sentencepiece_model


def _contents(place):
    return {str(path.relative_to(place)): path.read_bytes() for path in place.rglob("*") if path.is_file()}


def test_files_that_need_no_fix_are_copied_byte_for_byte(folder, tmp_path):
    settings = config(added_tokens_decoder={})
    place = folder(healthy(author="me"), tokenizer_config=settings, special_tokens_map={}, config={"a": 1})
    (place / "additional_chat_templates").mkdir()
    (place / "additional_chat_templates" / "short.jinja").write_text("{{ messages }}")
    (place / "model.safetensors").write_text("weights")
    before = _contents(place)
    tokenloom.repair(place, tmp_path / "new" / "out")
    after = _contents(tmp_path / "new" / "out")
    assert _contents(place) == before
    assert {name for name in before if before[name] != after.get(name)} == {
        "tokenizer.json",
        "model.safetensors",
    }
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["out"]


def test_nothing_is_ever_replaced(folder, tmp_path):
    place = folder(healthy(author="me"))
    (tmp_path / "link").symlink_to(place)
    before = _contents(place)
    for output in (place, place / "tokenizer.json", tmp_path / "link", tmp_path, place / ".." / place.name):
        with pytest.raises(tokenloom.TokenloomError, match=r"replaces nothing|not a file"):
            tokenloom.repair(place, output)
    with pytest.raises(tokenloom.TokenloomError, match="no folder can be written"):
        tokenloom.repair(place, place / "tokenizer.json" / "out")
    assert _contents(place) == before


def test_the_output_may_be_an_empty_working_directory(folder, tmp_path, monkeypatch):
    place = folder(healthy(author="me"))
    monkeypatch.chdir(folder())
    assert tokenloom.repair(place / "tokenizer.json", ".").findings == []
    assert tokenloom.check(".") == []


def test_fixes_of_several_kinds_add_up_and_a_second_repair_changes_nothing(folder, tmp_path):
    document = framed(without(healthy(decoder=None), "~"), "<s> $A", s=5)
    size = oracle(document).get_vocab_size()
    paired = folder(tokenizer_config=config(added_tokens_decoder=table(added(size, "<tool>"))))
    place = folder(document | {"author": "me"})
    result = tokenloom.repair(place, tmp_path / "out", fix=["dropped-text"], config=paired)
    assert {change.code: change.safe for change in result.changes}.items() >= {
        "malformed-file": True,
        "dropped-text": False,
        "wrong-template-id": True,
        "wrong-decoder": True,
        "token-only-in-config": True,
    }.items()
    assert (result.findings, result.embeddings_needed) == ([], size + 2)
    after = load_oracle(tmp_path / "out")
    assert after.get_vocab() == oracle(document).get_vocab() | {"<tool>": size, "~": size + 1}
    assert after.decode(after.encode(TEXT[1] + "~").ids, False) == "<s>" + TEXT[1] + "~"
    assert tokenloom.repair(tmp_path / "out", tmp_path / "again").changes == []
    assert _contents(tmp_path / "again") == _contents(tmp_path / "out")


def test_an_ignored_fault_is_not_fixed(folder, tmp_path):
    result = tokenloom.repair(folder(healthy(decoder=None)), tmp_path / "out", ignore=["wrong-decoder"])
    assert (result.changes, result.findings) == ([], [])


def test_a_tokenizer_in_memory(folder, tmp_path):
    result = tokenloom.repair(tokenloom.load(folder(healthy(decoder=None))), tmp_path / "out")
    assert [change.code for change in result.changes] == ["wrong-decoder"]
    assert load_oracle(tmp_path / "out").to_str() == oracle(healthy()).to_str()


def test_a_file_that_tokenizer_json_cannot_hold_is_refused_with_a_way_on(tmp_path):
    (tmp_path / "spiece.model").write_bytes(sentencepiece_model(model_type="unigram"))
    with pytest.raises(tokenloom.TokenloomError, match="convert --allow-differences"):
        tokenloom.repair(tmp_path / "spiece.model", tmp_path / "repaired")
    assert not (tmp_path / "repaired").exists()
