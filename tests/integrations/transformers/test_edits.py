"""An accelerated tokenizer follows edits, and is copied, pickled and saved as the original is."""

import copy
import gc
import json
import multiprocessing
import pickle
import subprocess
import sys
import weakref

import pytest
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

import tokenloom
from tests import charsmaps
from tests.integrations.transformers.originals import (
    TEXTS,
    assert_same,
    both,
    fresh,
    shared,
    small_bert,
    transformers,
)

PROBES = [*TEXTS, "Teas <tool> TEA [SEP] oolong,  ＴＥＡ"]


def wrapping(backend):
    original = transformers.TokenizersBackend(tokenizer_object=tokenizers.Tokenizer(models.BPE()))
    original._tokenizer = backend
    return original, tokenloom.accelerate(original)


def assert_alike(pair):
    assert_same(pair, PROBES, return_token_type_ids=True)
    rows = pair[0](PROBES)["input_ids"]
    for skip in (False, True):
        expected, actual = (tokenizer.batch_decode(rows, skip_special_tokens=skip) for tokenizer in pair)
        assert actual == expected


def behaviour(tokenizer):
    rows = tokenizer(PROBES, truncation=True, max_length=9)["input_ids"]
    return rows, tokenizer.batch_decode(rows)


def renamed_model(backend):
    vocabulary = backend.get_vocab(with_added_tokens=False)
    vocabulary["oolong"] = vocabulary.pop("four")
    return models.WordPiece(vocabulary, unk_token="[UNK]")


def train(backend):
    backend.train_from_iterator(PROBES, tokenizers.trainers.WordLevelTrainer(show_progress=False))


EDITS = {
    "add_tokens": lambda tok, _: tok.add_tokens(["<tool>", tokenizers.AddedToken("Oolong", lstrip=True)]),
    "add_special_tokens": lambda tok, _: tok.add_special_tokens({"extra_special_tokens": ["<tool>"]}),
    "add on the backend": lambda _, backend: backend.add_tokens(["<tool>"]),
    "add through the class": lambda _, backend: tokenizers.Tokenizer.add_tokens(backend, ["<tool>"]),
    "special added again as plain": lambda _, backend: backend.add_tokens(["[SEP]", "<tool>"]),
    "normalizer": lambda _, backend: setattr(backend, "normalizer", normalizers.NFKC()),
    "no normalizer": lambda _, backend: setattr(backend, "normalizer", None),
    "normalizer's field": lambda _, backend: setattr(backend.normalizer, "lowercase", False),
    "pre-tokenizer": lambda _, backend: setattr(backend, "pre_tokenizer", pre_tokenizers.WhitespaceSplit()),
    "post-processor": lambda _, backend: setattr(backend, "post_processor", processors.ByteLevel()),
    "decoder": lambda _, backend: setattr(backend, "decoder", decoders.Fuse()),
    "decoder's field": lambda _, backend: setattr(backend.decoder, "prefix", "@@"),
    "model of the same size": lambda _, backend: setattr(backend, "model", renamed_model(backend)),
    "model's field": lambda _, backend: setattr(backend.model, "max_input_chars_per_word", 3),
    "other backend": lambda tok, _: setattr(tok, "_tokenizer", fresh("example").backend_tokenizer),
    "truncation side": lambda tok, _: setattr(tok, "truncation_side", "left"),
}
IS_0_22 = tokenizers.__version__.startswith("0.22.")
if IS_0_22:
    del EDITS["special added again as plain"]


@pytest.mark.skipif(not IS_0_22, reason="later versions show the options that they match by")
def test_a_special_token_that_is_added_again_as_plain_is_refused():
    accelerated = small_bert()[1]
    accelerated.backend_tokenizer.add_tokens(["[SEP]"])
    with pytest.raises(tokenloom.LoadError, match="added as special and then as plain"):
        accelerated("tea")


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_followed_and_survives_a_pickle(edit):
    pair = small_bert()
    before = behaviour(pair[1])
    for tokenizer in pair:
        EDITS[edit](tokenizer, tokenizer.backend_tokenizer)
    assert before != behaviour(pair[0]) == behaviour(pair[1])
    assert_alike(pair)
    assert_alike((pair[0], pickle.loads(pickle.dumps(pair[1]))))


def test_edits_pile_up_and_can_be_undone():
    pair = small_bert()
    for edit in [*EDITS][:-2] * 2:
        if IS_0_22 and edit == "add_special_tokens":
            continue  # Its token is added as plain in the next round.
        for tokenizer in pair:
            if "field" not in edit and "size" not in edit:
                EDITS[edit](tokenizer, tokenizer.backend_tokenizer)
        if IS_0_22:
            # Only this makes it normalize its added tokens with a new normalizer.
            pair[0].backend_tokenizer.add_tokens([])
        assert_alike(pair)


@pytest.mark.parametrize("through", [lambda backend: backend, lambda it: tokenizers.Tokenizer(it.model)])
def test_training_in_place_is_followed(through):
    backend = tokenizers.Tokenizer(models.WordLevel({"tea": 0}, unk_token="tea"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    accelerated = wrapping(backend)[1]
    assert accelerated.encode("short") == [0]
    train(through(accelerated.backend_tokenizer))
    assert accelerated.encode("short") == accelerated.backend_tokenizer.encode("short").ids != [0]


def map_to(word):
    return normalizers.Precompiled(charsmaps.from_rules({"x": word}))


@pytest.mark.parametrize("is_in_sequence", [False, True])
def test_a_character_map_that_is_swapped_in_place(is_in_sequence):
    tokenizer = small_bert()[1]
    backend = tokenizer.backend_tokenizer
    steps = normalizers.Sequence([map_to("is"), normalizers.NFC()])
    backend.normalizer = steps if is_in_sequence else steps[0]
    for word in ("at", "four", "two", "at"):
        tokenizer.tokenize("x")
        # Twice, so that the last map may get the memory of the one that was compiled.
        steps[0] = map_to("a")
        steps[0] = map_to(word)
        assert tokenizer.tokenize("x") == backend.encode("x").tokens[1:-1] == [word]
    with pytest.raises(IndexError):
        steps[2] = normalizers.NFD()


def test_a_sequence_inside_a_sequence():
    inner = {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "Lowercase"}]}
    steps = normalizers.Sequence([])
    steps.__setstate__(json.dumps({"type": "Sequence", "normalizers": [{"type": "NFD"}, inner]}).encode())
    pair = small_bert()
    for tokenizer in pair:
        tokenizer.backend_tokenizer.normalizer = steps
    assert_alike(pair)
    steps[1] = map_to("four")
    assert_alike(pair)


def test_an_edit_through_a_handle_that_was_kept():
    pair = small_bert()
    handles = []
    for tokenizer in pair:
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([map_to("is"), normalizers.Prepend("x ")])
        handles.append(backend.normalizer[1])
    assert_alike(pair)
    for handle in handles:
        handle.prepend = "tea "
    assert_alike(pair)


def test_nothing_is_compiled_again_without_need():
    accelerated = both("t5")[1]
    backend, sync = accelerated.backend_tokenizer, accelerated._backend_sync()
    first, template = sync.tokenizer(), backend.post_processor
    accelerated(TEXTS, padding=True)
    assert sync.tokenizer() is first
    backend.post_processor = processors.ByteLevel()
    assert sync.tokenizer()._core.program.engine is first._core.program.engine
    backend.post_processor = template
    assert sync.tokenizer() is first
    accelerated.add_tokens(["<tool>"])
    assert sync.tokenizer()._core.program.model is first._core.program.model


def test_the_original_is_left_alone():
    original, accelerated = small_bert()
    before = behaviour(original)
    accelerated.add_tokens(["<tool>"])
    accelerated.backend_tokenizer.normalizer.lowercase = False
    accelerated.pad_token = "[SEP]"
    assert (behaviour(original), original.pad_token) == (before, "[PAD]")
    assert type(original) is transformers.BertTokenizer
    assert not vars(original.backend_tokenizer)


def test_added_tokens_keep_ids_that_their_file_would_not_give_them():
    backend = tokenizers.Tokenizer(models.WordLevel({"a": 0, "b": 1, "c": 2}, unk_token="a"))
    backend.add_tokens(["<tool>"])
    backend.model = models.WordLevel({"a": 0}, unk_token="a")
    assert tokenizers.Tokenizer.from_str(backend.to_str()).token_to_id("<tool>") == 1
    accelerated = wrapping(backend)[1]
    assert accelerated.encode("<tool>") == [accelerated.convert_tokens_to_ids("<tool>")] == [3]


def test_unigram_scores_keep_their_last_bit():
    def backend_with(score):
        return tokenizers.Tokenizer(models.Unigram([("a", score), ("b", score), ("ab", 2 * score)], 0))

    def changes_when_reloaded(backend):
        return tokenizers.Tokenizer.from_str(backend.to_str()).encode("ab").ids != backend.encode("ab").ids

    candidates = (backend_with(-10 - step / 2**20) for step in range(1, 1000))
    original, accelerated = wrapping(next(filter(changes_when_reloaded, candidates)))
    assert (
        accelerated.encode("ab")
        == pickle.loads(pickle.dumps(accelerated)).encode("ab")
        == original.encode("ab")
    )


@pytest.mark.parametrize("name", ["example", "bert-uncased", "t5"])
def test_save_pretrained_writes_the_originals_files(name, tmp_path):
    written = []
    for index, tokenizer in enumerate(both(name)):
        tokenizer.add_tokens(["<tool>"])
        tokenizer(TEXTS, padding=True, truncation=True, max_length=9)
        tokenizer.save_pretrained(tmp_path / str(index))
        written.append({path.name: path.read_bytes() for path in (tmp_path / str(index)).iterdir()})
    assert written[1] == written[0]
    assert json.loads(written[1]["tokenizer.json"])["truncation"]["max_length"] == 9


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, tokenloom.accelerate, lambda tok: pickle.loads(pickle.dumps(tok))]
)
def test_a_copy_is_accelerated_and_of_the_same_class(duplicate):
    original, accelerated = shared("example")
    copied = duplicate(accelerated)
    assert type(copied) is type(accelerated)
    assert isinstance(copied, type(original))
    assert type(copied).__name__ == type(original).__name__
    assert_alike((original, copied))


def test_a_pickle_has_the_same_bytes_after_use():
    accelerated = small_bert()[1]
    before = pickle.dumps(accelerated)
    accelerated.batch_decode(accelerated(TEXTS)["input_ids"])
    assert pickle.dumps(accelerated) == before


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_another_process(method):
    original, accelerated = shared("example")
    accelerated(TEXTS * 2000)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(accelerated, (TEXTS,)).data == original(TEXTS).data


def test_a_tokenizer_that_is_dropped_is_freed():
    accelerated = small_bert()[1]
    accelerated.decode(accelerated.encode("tea"))
    sync = weakref.ref(accelerated._backend_sync())
    del accelerated
    gc.collect()
    assert sync() is None


def test_its_parts_outlive_a_tokenizer():
    accelerated = small_bert()[1]
    ids = accelerated.encode("tea", add_special_tokens=False)
    copied, decode = copy.copy(accelerated), accelerated.backend_tokenizer.decode
    del accelerated
    gc.collect()
    assert copied.decode(ids) == "tea"
    backend = copied.backend_tokenizer
    del copied
    gc.collect()
    assert decode(ids) == backend.decode(ids) == "tea"


def test_its_class_loads_a_folder_as_the_originals_does(tmp_path):
    original, accelerated = small_bert()
    # BERT's class builds its own pre-tokenizer, whatever the file says.
    original.backend_tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    original.save_pretrained(tmp_path)
    loaded = type(accelerated).from_pretrained(tmp_path)
    assert type(loaded) is type(accelerated)
    assert behaviour(loaded) == behaviour(type(original).from_pretrained(tmp_path)) != behaviour(original)


def test_a_subclass_of_its_class_survives_copying():
    accelerated = small_bert()[1]
    accelerated.__class__ = type("Cached", (type(accelerated),), {})
    for copied in (copy.deepcopy(accelerated), tokenloom.accelerate(accelerated)):
        assert type(copied) is type(accelerated)
        assert behaviour(copied) == behaviour(accelerated)


def test_a_newly_trained_tokenizer_is_accelerated_too():
    trained = small_bert()[1].train_new_from_iterator(PROBES, 80, show_progress=False)
    assert trained(PROBES)["input_ids"] == [row.ids for row in trained.backend_tokenizer.encode_batch(PROBES)]
    assert "Encoding(num_tokens" not in repr(trained("tea")[0])


def test_what_cannot_be_accelerated_is_refused():
    with pytest.raises(tokenloom.TokenloomError, match="tokenizers or tiktoken, not str"):
        tokenloom.accelerate("gpt2")
    with pytest.raises(tokenloom.TokenloomError, match="ByT5Tokenizer tokenizes with code of its own"):
        tokenloom.accelerate(transformers.ByT5Tokenizer())
    original, accelerated = small_bert()
    for tokenizer in (original, accelerated):
        tokenizer.backend_tokenizer.pre_tokenizer = pre_tokenizers.PreTokenizer.custom(object())
    for call in (lambda: tokenloom.accelerate(original), lambda: accelerated("tea")):
        with pytest.raises(tokenloom.LoadError, match="PreTokenizer is written in Python"):
            call()


def test_the_name_alone_does_not_import_transformers():
    script = "import sys; from tokenloom import accelerate; print('transformers' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
