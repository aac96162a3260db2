import io
import json
import random
import signal
import warnings

import pytest
import sentencepiece
import tokenizers

import tokenloom
from tests import shared_data
from tests.training.corpora import KINDS, ODD_TEXTS, agreeing_oracle, document_of, ids_of, prose, quietly
from tokenloom import TokenloomError, TokenloomWarning


@pytest.mark.parametrize("kind", KINDS)
def test_a_result_has_its_size_no_findings_and_the_oracles_ids(kind, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tokenizer = tokenloom.train(iter(prose()), vocab_size=700, model=kind)
    assert sorted(tokenizer.get_vocab().values()) == list(range(700))
    agreeing_oracle(tokenizer, tmp_path, [*prose(30, seed=1), *ODD_TEXTS])
    assert tokenloom.check(tmp_path) == []


@pytest.mark.parametrize("kind", KINDS[:3])
def test_no_text_is_lost(kind):
    tokenizer = tokenloom.train([*prose(), *ODD_TEXTS * 50], vocab_size=700, model=kind)
    texts = [*ODD_TEXTS, *prose(30, seed=1), "".join(map(chr, range(0x800))), "<s> <|endoftext|> <unk>"]
    for text in texts:
        assert tokenizer.decode(tokenizer.encode(text, split_special_tokens=True, strict=True).ids) == text


def test_transformers_loads_the_folders(tmp_path):
    transformers = pytest.importorskip("transformers")
    for kind in KINDS:
        tokenizer = tokenloom.train(prose(), vocab_size=500, model=kind)
        tokenizer.save(tmp_path / kind)
        loaded = transformers.AutoTokenizer.from_pretrained(tmp_path / kind)
        assert (len(loaded), loaded.pad_token_id) == (500, tokenizer.pad_token_id)
        assert loaded(ODD_TEXTS)["input_ids"] == [tokenizer.encode(text).ids for text in ODD_TEXTS]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("memory_limit", [None, "100kB"])
def test_threads_do_not_change_the_result(kind, memory_limit, tmp_path):
    options = {"vocab_size": 600, "model": kind, "memory_limit": memory_limit}
    one, three, eight = (
        document_of(quietly(tokenloom.train, prose(1500), threads=threads, **options), tmp_path)
        for threads in (1, 3, 8)
    )
    assert one == three == eight


def test_a_memory_limit_drops_rare_pieces_and_says_so():
    exact = tokenloom.train(prose(1500), vocab_size=400)
    with pytest.warns(TokenloomWarning, match="memory limit of 200,000 bytes"):
        limited = tokenloom.train(prose(1500), vocab_size=400, memory_limit=200_000)
    assert len(exact.get_vocab().keys() & limited.get_vocab().keys()) > 370


def test_special_tokens_come_first_get_roles_and_are_not_learned_from():
    texts = [f"<|turn|>{text}<end>" for text in prose()]
    tokenizer = tokenloom.train(
        texts, vocab_size=500, special_tokens=["<s>", "<|turn|>", "[PAD]"], roles={"EOS": "<end>"}
    )
    assert tokenizer.encode("<s><|turn|>[PAD]<end>").ids == [0, 1, 2, 3]
    assert (tokenizer.bos_token_id, tokenizer.pad_token_id, tokenizer.eos_token_id) == (0, 2, 3)
    assert tokenizer.token_to_id("<|") is None


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("token", ["et", "e", "<é>"])
def test_a_special_token_that_looks_like_text_has_one_id_and_decodes(kind, token, tmp_path):
    tokenizer = quietly(tokenloom.train, prose(), vocab_size=500, model=kind, special_tokens=[token])
    assert sorted(tokenizer.get_vocab().values()) == list(range(500))
    assert tokenizer.decode([tokenizer.token_to_id(token)], skip_special_tokens=False) == token
    agreeing_oracle(tokenizer, tmp_path, [*prose(5), token])


@pytest.mark.parametrize("kind", KINDS)
def test_no_token_crosses_the_pattern_or_passes_the_longest(kind):
    options = {"vocab_size": 350, "model": kind, "special_tokens": []}
    for rule, is_allowed in [
        ({"pattern": "[et]|[^et ]+"}, lambda token: len(token) == 1 or not {*token} & {*"et"}),
        ({"max_token_length": 3}, lambda token: len(token) <= 3),
    ]:
        tokens = quietly(tokenloom.train, prose(), **options, **rule).get_vocab()
        learned = [token.removeprefix("##") for token in tokens if token[0] not in "<["]
        assert max(map(len, learned)) >= 3
        assert all(map(is_allowed, learned))


def test_an_alphabet_can_be_capped():
    texts = [*prose(), "".join(map(chr, range(0x4E00, 0x5000)))]
    with pytest.raises(TokenloomError, match=r"alphabet takes 5\d\d .* or set max_alphabet"):
        tokenloom.train(texts, vocab_size=300, model="wordpiece")
    assert tokenloom.train(texts, vocab_size=300, model="wordpiece", max_alphabet=30).vocab_size == 300
    # With bytes to fall back on, rare characters give way unasked.
    assert tokenloom.train(texts, vocab_size=400, model="unigram").token_to_id("一") is None


def test_paths_batches_and_bytes_are_the_same_corpus(tmp_path):
    (tmp_path / "data").mkdir()
    file = tmp_path / "data" / "rows.jsonl"
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in prose()))
    expected = tokenloom.train(prose(), vocab_size=400).get_vocab()
    batches = [list(prose()[:100]), prose()[100:]]
    for corpus in (
        file,
        str(file.parent),
        str(file.parent / "*.jsonl"),
        [file],
        batches,
        map(str.encode, prose()),
    ):
        assert tokenloom.train(corpus, vocab_size=400).get_vocab() == expected
    with pytest.raises(tokenloom.TokenloomError, match="names a file"):
        tokenloom.train([str(file)], vocab_size=260)


def test_an_arrow_array_is_a_corpus():
    array = pytest.importorskip("pyarrow").array(prose())
    expected = tokenloom.train(prose(), vocab_size=300).get_vocab()
    assert tokenloom.train(array, vocab_size=300).get_vocab() == expected


def test_a_text_file_is_read_in_parts_however_it_was_saved(tmp_path, monkeypatch):
    text, file = "\n".join(line.strip() for line in prose()), tmp_path / "corpus.txt"
    expected = tokenloom.train([text], vocab_size=300).get_vocab()
    monkeypatch.setattr("tokenloom.data.text._PART_CHARS", 1000)
    monkeypatch.setattr("tokenloom.limits.MAX_DOCUMENT_BYTES", 5000)
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert tokenloom.train(file, vocab_size=300).get_vocab() == expected
    file.write_bytes(b"tea\n" * 999 + b"caf\xe9")
    with pytest.raises(TokenloomError, match="line 1000: byte 0xE9"):
        tokenloom.train(file)


@pytest.mark.parametrize("kind", KINDS)
def test_a_small_corpus_gives_a_smaller_vocabulary_and_the_numbers(kind):
    with pytest.warns(TokenloomWarning, match=r"7 bytes in 2 distinct pieces, gives only \d+ of the 1,000"):
        assert tokenloom.train(["tea cup"], vocab_size=1000, model=kind).vocab_size < 300


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ([], {}, "empty: 0 texts of 0 bytes"),
        (["", "<|endoftext|>"], {}, "empty: 2 texts of 13 bytes"),
        ([" \n"], {"model": "wordpiece"}, "empty: 1 texts of 2 bytes"),
        (["tea"], {"vocab_size": 100}, "100 is too small: the alphabet takes 256 .* at least 258"),
        (["tea"], {"vocab_size": 1e4}, "whole number"),
        (["tea"], {"vocab_size": 10**9}, "from 1 to"),
        (["tea"], {"model": "gpt"}, "one of bpe, "),
        (["tea"], {"special_tokens": "<s>"}, "list of strings"),
        (["tea"], {"special_tokens": [""]}, "one or more whole characters"),
        (["tea"], {"roles": {"end": "<e>"}}, "'end' is not a role"),
        (["tea"], {"pattern": "(a"}, "never closed"),
        (["tea"], {"pattern": "\ud800"}, "must be a regular expression"),
        (["tea"], {"memory_limit": "lots"}, "such as 500MB"),
        (["tea"], {"threads": 0}, "threads"),
        (["tea", None], {}, "Item 1 of the corpus is None"),
        (["tea", {"text": "cup"}], {}, "Item 1"),
        (["tea", "a\ud83d"], {}, "Text 1 .* position 1"),
        (["tea", b"a\xff"], {}, "Text 1 .* not UTF-8 at byte 1"),
        ("a cup of tea", {}, "put it in a list"),
        (7, {}, "iterable of texts"),
    ],
)
def test_bad_input_is_explained(texts, options, message):
    with pytest.raises(TokenloomError, match=message):
        tokenloom.train(texts, **options)


@pytest.mark.parametrize("kind", KINDS[:3])
@pytest.mark.parametrize("letters", ["acgt", "a", "".join(map(chr, range(0x4E00, 0x4E40)))], ids=len)
def test_one_long_piece_is_learned_from(kind, letters):
    text = "".join(random.Random(0).choices(letters, k=200_000))
    tokenizer = quietly(tokenloom.train, [text], vocab_size=1200, model=kind)
    ids = tokenizer.encode(text).ids
    assert len(ids) < 0.9 * len(text)
    assert tokenizer.decode(ids) == text


@pytest.mark.parametrize("phase", ["Counting", "Merging", "Selecting"])
def test_each_phase_reports_progress_and_can_be_interrupted(phase):
    def interrupt(current, done, total):
        assert total is None or 0 <= done <= total
        if current == phase:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        tokenloom.train(prose(), vocab_size=500, model="unigram", progress=interrupt)


def test_a_terminal_gets_a_bar(use_terminal):
    terminal = use_terminal()
    tokenloom.train(prose(), vocab_size=500, progress=False)
    assert terminal.getvalue() == ""
    tokenloom.train(prose(), vocab_size=500)
    assert "Merging" in terminal.getvalue()


@pytest.mark.parametrize("name", shared_data.CORPORA)
@pytest.mark.parametrize(("kind", "margin"), [("bpe", 1.002), ("wordpiece", 1.01), ("unigram", 1.01)])
def test_held_out_text_takes_no_more_tokens_than_with_the_usual_trainer(name, kind, margin, tmp_path):
    documents = shared_data.corpus_slice(name, 300, 23)
    held_out, texts, size = documents[::5], [text for i, text in enumerate(documents) if i % 5], 6000
    ours = tokenloom.train(texts, vocab_size=size, model=kind)
    if kind == "unigram":
        model = io.BytesIO()
        lossless = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
        lossless |= {
            "byte_fallback": True,
            "allow_whitespace_only_pieces": True,
            "max_sentence_length": 10**6,
        }
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(texts), model_writer=model, vocab_size=size, minloglevel=2, **lossless
        )
        theirs = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()).encode(held_out)
    else:
        peer = agreeing_oracle(ours, tmp_path, held_out)
        options = {"special_tokens": [token.content for token in peer.get_added_tokens_decoder().values()]}
        trainer = tokenizers.trainers.WordPieceTrainer
        if kind == "bpe":
            trainer = tokenizers.trainers.BpeTrainer
            options["initial_alphabet"] = tokenizers.pre_tokenizers.ByteLevel.alphabet()
        peer.train_from_iterator(texts, trainer(vocab_size=size, show_progress=False, **options))
        theirs = peer.encode_batch(held_out, add_special_tokens=False)
    assert sum(map(len, ids_of(ours, held_out))) <= margin * sum(map(len, theirs))
