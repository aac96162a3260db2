""".tiktoken files, pickled Encodings and tekken.json, against tiktoken."""

import base64
import itertools
import json
import os
import pickle
import random

import pytest
import tiktoken
from tiktoken_ext import openai_public

import tokenloom
from tests import loading, shared_data
from tests.formats import samples
from tests.formats.samples import TEXTS
from tokenloom.formats import named_encodings


def assert_same(tokenizer, encoding, texts=TEXTS):
    for text in texts:
        ids = encoding.encode(text, allowed_special="all")
        assert tokenizer.encode(text, add_special_tokens=False).ids == ids, ascii(text[:80])
        assert tokenizer.decode(ids, skip_special_tokens=False) == encoding.decode(ids)


def load_pickled(value, folder, protocol=None):
    (folder / "tokenizer.pkl").write_bytes(pickle.dumps(value, protocol))
    return tokenloom.load(folder / "tokenizer.pkl")


def real_texts():
    return [
        *shared_data.tricky_texts(),
        *itertools.chain(*map(shared_data.corpus_slice, shared_data.CORPORA)),
    ]


def test_any_order_of_ranks_merges_as_in_tiktoken(tmp_path):
    """A token may rank before its own parts, or have none."""
    for seed in range(40):
        rng = random.Random(seed)
        words = ("".join(rng.choices("abc"[: 2 + seed % 2], k=rng.randint(2, 6))) for _ in range(40))
        tokens = [*(bytes([byte]) for byte in range(256)), *sorted({word.encode() for word in words})]
        rng.shuffle(tokens)
        encoding = samples.encoding(table={token: rank for rank, token in enumerate(tokens)})
        texts = ["".join(rng.choices("aabbc", k=rng.randint(2, 70))) for _ in range(60)]
        assert_same(load_pickled(encoding, tmp_path), encoding, texts)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\p{N}{1,3}+|\pL{2}?|(?:\s\S){1,2}+|\s+$|[^]a]",
        r"^\w+|\b[\w']{2}|\B\W|(?P<run>\xe9+)|\u{8336}|[\p{L}&&[^aeiou]]+",
        r"[a-z]+",
    ],
)
def test_patterns_are_read_in_tiktokens_dialect(pattern, tmp_path):
    encoding = samples.encoding(pattern)
    assert_same(load_pickled(encoding, tmp_path), encoding, [*TEXTS, "x² éé \nthe end \n the"])


@pytest.mark.parametrize("pattern", [r"(?s).", r"[[:alpha:]]+", r"[a-z--e]"])
def test_a_pattern_that_would_change_its_meaning_is_refused(pattern, tmp_path):
    with pytest.raises(tokenloom.LoadError, match="read differently"):
        load_pickled(samples.encoding(pattern), tmp_path)


@pytest.mark.parametrize("name", openai_public.ENCODING_CONSTRUCTORS)
def test_a_known_encoding_has_tiktokens_pattern_and_special_tokens(name, tmp_path, monkeypatch):
    for loader in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
        monkeypatch.setattr(openai_public, loader, lambda *_, **__: {})
    theirs = openai_public.ENCODING_CONSTRUCTORS[name]()
    specials = named_encodings.ENCODINGS[name].special_tokens()
    assert specials.items() <= theirs["special_tokens"].items()
    assert set(specials.values()) == set(theirs["special_tokens"].values())
    # Every short string is a token, so that each piece shows in the ids.
    kinds = " \n\rAa1's/é"
    short = [chars for count in (2, 3, 4) for chars in itertools.product(kinds, repeat=count)]
    tokens = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *("".join(t).encode() for t in short)])
    table = {token: rank for rank, token in enumerate(tokens)}
    (tmp_path / "a.tiktoken").write_bytes(samples.rank_lines(table))
    rng = random.Random(0)
    texts = ["".join(rng.choices(kinds, k=rng.randint(1, 9))) for _ in range(1500)]
    tokenizer = tokenloom.load(tmp_path / "a.tiktoken", pattern=name)
    assert_same(tokenizer, samples.encoding(theirs["pat_str"], {}, table), [*TEXTS, *texts])


def test_a_file_with_an_encodings_name_needs_no_pattern(tmp_path):
    vocab = json.loads((shared_data.zoo("gpt2") / "vocab.json").read_bytes())
    lines = samples.rank_lines({samples.bytes_of(token): id for token, id in vocab.items() if id < 50256})
    path = tmp_path / "r50k_base.tiktoken"
    path.write_bytes(lines)
    text = "Hello<|endoftext|> world"
    assert tokenloom.load(path).encode(text).ids == loading.oracle("gpt2").encode(text).ids
    path.write_bytes(b"\n".join(lines.splitlines()[:1000]))
    with pytest.raises(tokenloom.LoadError, match="1,000 ranks where r50k_base has 50,256"):
        tokenloom.load(path)


def test_whispers_ranks():
    path = shared_data.zoo("tiktoken-whisper") / "multilingual.tiktoken"
    table = {
        base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())
    }
    specials = {"<|endoftext|>": 50257, "<|en|>": 50259}
    tokenizer = tokenloom.load(path, pattern="gpt2", special_tokens=specials)
    encoding = samples.encoding(openai_public.r50k_pat_str, specials, table)
    assert_same(tokenizer, encoding, ["a<|en|>b", *real_texts()])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "does not say how text is split"),
        ({"pattern": "cl100k"}, "not a known encoding"),
        ({"pattern": 3}, "pattern must be"),
        ({"pattern": "(a"}, "never closed"),
        ({"pattern": "gpt2", "special_tokens": ["<s>"]}, "special_tokens must be"),
        ({"pattern": "gpt2", "special_tokens": {"<s>": 5}}, "id 5 is also a rank"),
        ({"pattern": "gpt2", "special_tokens": {"<s>": 4_000_000_000}}, "outside the limit"),
    ],
)
def test_bad_options(options, message, tmp_path):
    (tmp_path / "a.tiktoken").write_bytes(samples.rank_lines(samples.ranks()))
    with pytest.raises(tokenloom.LoadError, match=message):
        tokenloom.load(tmp_path / "a.tiktoken", **options)


def test_a_pattern_is_only_for_ranks():
    with pytest.raises(tokenloom.LoadError, match=r"only given for a \.tiktoken"):
        tokenloom.load("example", pattern="gpt2")


def test_a_config_gives_ranks_their_special_tokens(tmp_path):
    declared = {"7000": {"content": "<|a|>", "special": True}, "7005": {"content": "<b>", "special": False}}
    files = {"tiktoken.model": samples.rank_lines(samples.ranks())}
    folder = samples.written(tmp_path, files | {"tokenizer_config.json": {"added_tokens_decoder": declared}})
    tokenizer = tokenloom.load(folder, pattern="llama3")
    assert tokenizer.encode("<|a|><b>").ids == [7000, 7005]
    assert tokenizer.decode([7000, 7005]) == "<b>"


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_pickled_encoding(protocol, tmp_path):
    encoding = samples.encoding()
    tokenizer = load_pickled(encoding, tmp_path, protocol)
    assert_same(tokenizer, encoding, [*TEXTS, "<|bos|>a"])
    assert tokenizer.bos_token_id == encoding.encode_single_token("<|bos|>")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_that_names_anything_else_is_not_run(protocol, tmp_path):
    trace = tmp_path / "ran"
    with pytest.raises(tokenloom.LoadError, match=r"names '\w+\.mkdir'.*Nothing in it was run"):
        load_pickled(MakesFolder(str(trace)), tmp_path, protocol)
    assert not trace.exists()


@pytest.mark.parametrize("value", [{"a": 1}, [1, 2], "text", {1: 2}])
def test_a_pickle_of_other_data(value, tmp_path):
    with pytest.raises(tokenloom.LoadError, match="only a pickled tiktoken Encoding"):
        load_pickled(value, tmp_path)


def test_a_registered_encoding_pickles_only_its_name(tmp_path, monkeypatch):
    encoding = samples.encoding()
    monkeypatch.setitem(tiktoken.registry.ENCODINGS, "sample", encoding)
    with pytest.raises(tokenloom.LoadError, match="only the name of the encoding 'sample'"):
        load_pickled(encoding, tmp_path)


def test_mistrals_tekken():
    path = shared_data.zoo("tekken") / "tekken.json"
    document = json.loads(path.read_bytes())
    table = {
        base64.b64decode(token["token_bytes"]): token["rank"] + 1000 for token in document["vocab"][:130072]
    }
    tokenizer = tokenloom.load(path.parent)
    specials = {"<s>": 1, "</s>": 2, "<unk>": 0, "<pad>": 11, "[INST]": 3, "[/INST]": 4, "<SPECIAL_999>": 999}
    encoding = samples.encoding(document["config"]["pattern"], specials, table)
    assert_same(tokenizer, encoding, ["<s>[INST]a<SPECIAL_999>", *real_texts()])
    assert (tokenizer.vocab_size, tokenizer.bos_token_id, tokenizer.pad_token_id) == (131072, 1, 11)


def test_a_later_tekken_lists_its_special_tokens(tmp_path):
    path = tmp_path / "tekken.json"
    path.write_bytes(samples.tekken([{"rank": 0, "token_str": "[THINK]"}], "v13"))
    assert tokenloom.load(path).encode("[THINK]<SPECIAL_1>").ids == [0, 1]
    path.write_bytes(samples.tekken(None, "v13"))
    with pytest.raises(tokenloom.LoadError, match="no `special_tokens`"):
        tokenloom.load(path)


@pytest.mark.parametrize("name", ["example", "gpt2"])
def test_tiktoken_runs_what_is_saved_for_it(name, tmp_path):
    tokenizer, oracle = loading.ours(name), loading.oracle(name)
    tokenizer.save(tmp_path / "tokenizer.pkl")
    tokenizer.save(tmp_path / "a.tiktoken")
    companion = json.loads((tmp_path / "a.tiktoken.json").read_bytes())
    lines = map(bytes.split, (tmp_path / "a.tiktoken").read_bytes().splitlines())
    table = {base64.b64decode(token): int(rank) for token, rank in lines}
    encodings = (
        pickle.loads((tmp_path / "tokenizer.pkl").read_bytes()),
        samples.encoding(companion["pat_str"], companion["special_tokens"], table),
    )
    for text, encoding in itertools.product([*TEXTS, "a".join(companion["special_tokens"])], encodings):
        assert encoding.encode(text, allowed_special="all") == oracle.encode(text).ids


def _swap_merges(document):
    merges = document["model"]["merges"]
    merges[0], merges[1] = merges[1], merges[0]


def _split_by(pattern):
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    byte_map = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    return lambda document: document.update(
        pre_tokenizer={"type": "Sequence", "pretokenizers": [split, byte_map]}
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda document: document.update(normalizer={"type": "NFC"}), "no normalizer"),
        (lambda document: document["model"].update(dropout=0.1), "no dropout"),
        (lambda document: document["added_tokens"][0].update(lstrip=True), "no `lstrip`"),
        (lambda document: document["model"]["vocab"].pop("Ā"), "the byte 00 has no token"),
        (lambda document: document["model"]["vocab"].update(zqzq=9000), "no merge makes 'zqzq'"),
        (_swap_merges, "in the order of ids"),
        (_split_by(r"\p{L}+"), "drops what its pattern does not match"),
    ],
)
def test_nothing_is_saved_for_tiktoken_if_ids_would_change(change, reason, tmp_path):
    document = loading.document_of("example")
    change(document)
    with pytest.raises(tokenloom.TokenloomError, match=f"the ids would change, as .*{reason}"):
        tokenloom.load(loading.written(document, tmp_path)).save(tmp_path / "a.tiktoken")
    assert [path.name for path in tmp_path.iterdir()] == ["tokenizer.json"]


def test_a_saved_pattern_is_in_tiktokens_dialect(tmp_path):
    document = loading.document_of("example")
    _split_by(r"^\p{L}|\p{L}{1,2}+|\s+$|[\s\S]")(document)
    tokenizer = tokenloom.load(loading.written(document, tmp_path))
    tokenizer.save(tmp_path / "a.pkl")
    assert_same(tokenizer, pickle.loads((tmp_path / "a.pkl").read_bytes()), [*TEXTS, "the  \nthe"])
