"""Added tokens, their ids and roles, and what the configs say of them."""

import pytest

import tokenloom
from tests.checking.files import (
    SPECIALS,
    added,
    codes,
    config,
    framed,
    healthy,
    id_of,
    load_oracle,
    only,
    oracle,
    read,
    table,
)

BOS, EOS, PAD = (id_of(healthy(), token) for token in SPECIALS)
SIZE = PAD + 1


def _declaring(*tokens, **settings):
    return config(added_tokens_decoder=table(*healthy()["added_tokens"], *tokens), **settings)


def test_a_declared_id_that_is_taken(folder, tmp_path):
    place = folder(healthy(), tokenizer_config=_declaring(added(5, "<tool>")))
    finding = only(place)
    assert (finding.code, finding.severity, finding.choices) == ("wrong-declared-id", "error", ())
    assert finding.path == "$.added_tokens_decoder['5']"
    result = tokenloom.repair(place, tmp_path / "out", fix=["wrong-declared-id"])
    assert result.findings == []
    assert load_oracle(tmp_path / "out").token_to_id("<tool>") == SIZE


@pytest.mark.parametrize(("choice", "id"), [("in-use", PAD), ("declared", PAD + 7)])
def test_repair_asks_which_id_is_meant(folder, tmp_path, choice, id):
    document = healthy()
    document["added_tokens"][2]["id"] = PAD + 7
    assert id_of(document, "<pad>") == PAD
    assert only(folder(document)).choices == ("in-use", "declared")
    with pytest.raises(tokenloom.TokenloomError, match="id=in-use or wrong-declared-id=declared"):
        tokenloom.repair(folder(document), tmp_path / "out", fix=["wrong-declared-id"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model0", "model1"]
    assert not tokenloom.repair(
        folder(document), tmp_path / "out", fix=[f"wrong-declared-id={choice}"]
    ).findings
    assert [load_oracle(tmp_path / "out").token_to_id(token) for token in SPECIALS] == [BOS, EOS, id]


def test_a_hole_gives_a_new_token_the_id_of_eos(folder):
    document = healthy(added_tokens=[added(BOS + 1, "</s>")])
    document["model"]["vocab"]["</s>"] = BOS + 1
    assert codes(folder(document)) == []
    document["added_tokens"].append(added(BOS + 1, "<tool>"))
    assert codes(folder(document)) == ["shared-id"]
    assert oracle(document).encode("<tool>").ids == [BOS + 1]


def test_low_ids_are_suspect_without_a_vocabulary_only_under_a_gap(folder):
    def alone(*tokens):
        settings = {"tokenizer_class": "GPT2Tokenizer", "pad_token": "<pad>"}
        return codes(folder(tokenizer_config=settings | {"added_tokens_decoder": table(*tokens)}))

    assert alone(added(1, "<pad>"), added(50256, "<|endoftext|>")) == ["no-vocabulary", "wrong-declared-id"]
    assert alone(added(0, "<|endoftext|>"), added(1, "<pad>")) == ["no-vocabulary"]


def test_a_token_that_only_the_config_has_is_copied(folder, tmp_path):
    assert codes(folder(healthy(), tokenizer_config=_declaring())) == []
    place = folder(healthy(), tokenizer_config=_declaring(added(SIZE, "<tool>")))
    assert (only(place).code, only(place).repair) == ("token-only-in-config", "safe")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert load_oracle(tmp_path / "out").encode("<tool>").ids == [SIZE]


def test_a_token_that_only_the_file_has_matters_to_a_rebuilding_class(folder, tmp_path):
    document = healthy()
    document["added_tokens"].append(added(SIZE, "<tool>"))
    assert codes(folder(document, tokenizer_config=_declaring())) == []
    place = folder(document, tokenizer_config=_declaring(tokenizer_class="GPT2Tokenizer"))
    assert only(place).code == "token-only-in-file"
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert read(tmp_path / "out", "tokenizer_config")["added_tokens_decoder"] == table(
        *document["added_tokens"]
    )


def test_a_flag_is_copied_unasked_only_where_it_is_missing(folder, tmp_path):
    place = folder(healthy(), tokenizer_config=_declaring(added(EOS, "</s>", rstrip=True)))
    assert (only(place).code, only(place).repair) == ("conflicting-flags", "safe")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert load_oracle(tmp_path / "out").encode("</s>  ").ids == [EOS]

    place = folder(read(tmp_path / "out", "tokenizer"), tokenizer_config=_declaring())
    assert (only(place).repair, only(place).choices) == ("opt-in", ("config", "file"))
    tokenloom.repair(place, tmp_path / "other", fix=["conflicting-flags=file"])
    assert read(tmp_path / "other", "tokenizer_config")["added_tokens_decoder"][str(EOS)]["rstrip"] is True


@pytest.mark.parametrize(
    ("single", "settings", "frame"),
    [
        ("$A", {"add_bos_token": True}, ["<s>", "a"]),
        ("<s> $A", {"add_bos_token": False}, ["a"]),
        ("<s> $A", {"add_eos_token": True}, ["<s>", "a", "</s>"]),
    ],
)
def test_a_config_that_contradicts_the_post_processor(folder, tmp_path, single, settings, frame):
    document = framed(healthy(), single)
    assert codes(folder(document, tokenizer_config=config(**{k: not v for k, v in settings.items()}))) == []
    place = folder(document, tokenizer_config=config(**settings))
    assert only(place).code == "conflicting-template"
    assert tokenloom.repair(place, tmp_path / "out", fix=["conflicting-template=config"]).findings == []
    assert load_oracle(tmp_path / "out").encode("a").tokens == frame


@pytest.mark.parametrize(
    ("kind", "sections", "settings", "near_miss"),
    [
        ("byte-level", {"normalizer": {"type": "Lowercase"}}, {"tokenizer_class": "GPT2Tokenizer"}, {}),
        ("byte-level", {}, {"tokenizer_class": "Qwen2Tokenizer"}, {"tokenizer_class": "GPT2TokenizerFast"}),
        ("metaspace", {}, {"tokenizer_class": "LlamaTokenizer"}, {}),
        ("word-piece", {}, {"tokenizer_class": "BertTokenizer"}, {"tokenizer_class": "BertTokenizer"}),
    ],
)
def test_transformers_gives_the_other_ids_that_are_foretold(
    folder, tmp_path, kind, sections, settings, near_miss
):
    auto = pytest.importorskip("transformers").AutoTokenizer
    document = healthy(kind, **sections)
    roles = {"pad_token": "[PAD]"} if kind == "word-piece" else config(unk_token=None)
    assert codes(folder(document, tokenizer_config=roles | near_miss | {"do_lower_case": False})) == []
    place = folder(document, tokenizer_config=roles | settings)
    finding = only(place)
    own, other = (
        oracle(document).encode(finding.example).ids,
        auto.from_pretrained(place).encode(finding.example),
    )
    assert (finding.code, own != other) == ("transformers-differs", True)
    assert f"gives {str(other[:12])[:-1]}" in finding.observed.partition("by the file")[2]
    assert tokenloom.repair(place, tmp_path / "out", fix=["transformers-differs"]).findings == []
    assert auto.from_pretrained(tmp_path / "out").encode(finding.example) == own


@pytest.mark.parametrize(("kind", "flag"), [("metaspace", "normalized"), ("byte-level", "single_word")])
def test_a_special_token_that_is_not_found_beside_a_letter(folder, tmp_path, kind, flag):
    document = healthy(kind)
    document["added_tokens"][-2][flag] = True
    finding, eos = only(folder(document)), id_of(document, "</s>")
    assert finding.code == "unmatched-special-token"
    assert eos not in oracle(document).encode(finding.example).ids
    tokenloom.repair(folder(document), tmp_path / "out", fix=[finding.code])
    assert eos in load_oracle(tmp_path / "out").encode(finding.example).ids


def test_a_normalized_special_token_that_is_always_found_is_healthy(folder):
    document = healthy(normalizer={"type": "Lowercase"})
    document["added_tokens"][0]["normalized"] = True
    assert codes(folder(document)) == []


def test_a_special_token_that_plain_text_can_spell(folder):
    document = healthy(added_tokens=[added(id_of(healthy(), "the"), "the")])
    finding, tokenizer = only(folder(document)), oracle(document)
    tokenizer.encode_special_tokens = True
    assert finding.code == "spellable-special-token"
    assert tokenizer.encode(finding.example).ids == [id_of(document, "the")]


def test_a_wrong_id_in_the_template_is_settled_by_its_string(folder, tmp_path):
    assert codes(folder(framed(healthy(), "<s> $A"))) == []
    place = folder(framed(healthy(), "<s> $A", s=5))
    finding = only(place)
    assert (finding.code, finding.severity, finding.repair) == ("wrong-template-id", "error", "safe")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert load_oracle(tmp_path / "out").encode("").ids == [BOS]


def test_a_wrong_id_in_the_stored_padding(folder, tmp_path):
    tokenizer = oracle(healthy())
    tokenizer.enable_padding(length=3, pad_token="<pad>", pad_id=9999)
    assert codes(folder(tokenizer.to_str())) == ["stored-padding", "wrong-template-id"]
    tokenloom.repair(folder(tokenizer.to_str()), tmp_path / "out")
    assert load_oracle(tmp_path / "out").encode("").ids == [PAD] * 3


def test_a_template_without_the_text(folder):
    document = framed(healthy(), "<s> </s>")
    assert only(folder(document)).code == "template-omits-text"
    assert oracle(document).encode("tea").ids == [BOS, EOS]


def test_a_template_that_opens_twice(folder):
    assert codes(folder(framed(healthy(), "<s> <s> $A"))) == ["doubled-bos"]
    assert codes(folder(framed(healthy(), "<s> $A <s>"))) == []


def test_a_role_whose_token_is_not_in_the_vocabulary(folder, tmp_path):
    place = folder(healthy(), tokenizer_config=config(pad_token="[PAD]"))
    finding = only(place)
    assert (finding.code, finding.path, finding.repair) == ("missing-role-token", "$.pad_token", "opt-in")
    assert "such as '<pad>'" in finding.fix
    result = tokenloom.repair(place, tmp_path / "out", fix=[finding.code])
    assert (result.findings, result.embeddings_needed) == ([], None)
    assert tokenloom.load(tmp_path / "out").pad_token_id == PAD
    place = folder(healthy(), tokenizer_config=config(pad_token="[FILL]"))
    result = tokenloom.repair(place, tmp_path / "grown", fix=[finding.code])
    assert (result.findings, result.embeddings_needed) == ([], SIZE + 1)


@pytest.mark.parametrize("name", ["config", "generation_config"])
@pytest.mark.parametrize(("role", "true_id"), [("eos", EOS), ("bos", BOS), ("pad", PAD)])
def test_a_wrong_id_in_the_models_config(folder, tmp_path, name, role, true_id):
    def model(id):
        return folder(healthy(), tokenizer_config=config(), **{name: {f"{role}_token_id": id, "other": 1}})

    assert codes(model(true_id)) == []
    finding = only(model(2))
    assert (finding.code, finding.path) == ("wrong-role-id", f"$.{role}_token_id")
    assert tokenloom.repair(model(2), tmp_path / "out").findings == []
    assert read(tmp_path / "out", name) == {f"{role}_token_id": true_id, "other": 1}


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"vocab_size": 9.0}, "$.vocab_size"),
        ({"eos_token_id": [PAD, "2"]}, "$.eos_token_id"),
        ({"text_config": {"pad_token_id": "<pad>"}}, "$.text_config.pad_token_id"),
    ],
)
def test_a_number_of_the_wrong_type_is_not_passed_over(folder, settings, path):
    finding = only(folder(healthy(), config=settings))
    assert (finding.code, finding.path) == ("invalid-field", path)
    assert codes(folder(healthy(), config={"vocab_size": None, "eos_token_id": [PAD]})) == []


def test_ids_past_the_models_embeddings(folder):
    def sized(size, **settings):
        return folder(healthy(), config={"text_config": {"vocab_size": size}}, **settings)

    assert codes(sized(SIZE)) == codes(sized(SIZE + 64)) == []
    assert (only(sized(PAD)).code, only(sized(PAD)).severity) == ("id-past-embeddings", "warning")
    assert only(sized(PAD, tokenizer_config=config())).severity == "error"
    shed = config(pad_token="<s>", mask_token="<pad>")
    assert only(sized(PAD, tokenizer_config=shed)).severity == "warning"


@pytest.mark.parametrize(
    ("settings", "near_miss", "code"),
    [
        ({"pad_token": "</s>"}, {"pad_token": "<s>"}, "pad-is-eos"),
        ({"model_max_length": int(1e30)}, {"model_max_length": 10**7}, "placeholder-length"),
        (
            {"auto_map": {"AutoTokenizer": ["own.Own", None]}},
            {"auto_map": {"AutoModel": "a.B"}},
            "remote-code",
        ),
        ({"tokenizer_class": "TokenizersBackend"}, {"tokenizer_class": "Other"}, "needs-transformers-5"),
        ({"extra_special_tokens": ["<s>"]}, {"extra_special_tokens": {}}, "needs-transformers-5"),
    ],
)
def test_a_setting_of_the_config(folder, tmp_path, settings, near_miss, code):
    assert codes(folder(healthy(), tokenizer_config=config(**near_miss))) == []
    place = folder(healthy(), tokenizer_config=config(**settings), config={"max_position_embeddings": 64})
    assert only(place).code == code
    if code != "pad-is-eos":
        assert only(place).repair == "opt-in"
        assert tokenloom.repair(place, tmp_path / "out", fix=[code]).findings == []


def test_no_padding_token(folder):
    document = healthy(added_tokens=healthy()["added_tokens"][:2])
    assert codes(folder(document, tokenizer_config=config(pad_token=None))) == ["no-pad-token"]
    assert codes(folder(document)) == []
