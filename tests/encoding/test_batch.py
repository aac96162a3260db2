import copy
import gc
import pickle

import numpy as np
import pytest
import tokenizers

import tokenloom
from tests.loading import oracle, ours, path_of
from tokenloom import Padding, Truncation
from tokenloom.encoding.encoding import _char_starts_of

TEXTS = ["A cup of green tea", "", "绿茶 and thé"]
PAIRS = ["with milk", "a pot", ""]
COLUMNS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
FIELDS = (
    *COLUMNS.values(),
    "tokens",
    "offsets",
    "byte_offsets",
    "word_ids",
    "sequence_ids",
    "special_tokens_mask",
)


def as_lists(arrays):
    return {name: array.tolist() for name, array in arrays.items()}


def fields(encoding):
    return [[getattr(window, name) for name in FIELDS] for window in (encoding, *encoding.overflowing)]


def test_rows_lie_between_the_bounds():
    batch, expected = (
        ours("example").encode_batch(TEXTS),
        [row.ids for row in oracle("example").encode_batch(TEXTS)],
    )
    assert (batch.ids.dtype, batch.bounds.dtype) == (np.uint32, np.int64)
    assert [row.tolist() for row in np.split(batch.ids, batch.bounds[1:-1])] == expected
    assert [row.ids for row in batch] == [np.asarray(row).tolist() for row in batch] == expected
    assert [batch[-1].ids, batch[np.int64(0)].ids] == [row.ids for row in batch[::-2]] == expected[::-2]
    with pytest.raises(IndexError, match="no row 3"):
        batch[3]


def test_ids_outlive_their_batch_and_are_not_copied():
    batch = ours("example").encode_batch(TEXTS * 999)
    ids, expected = batch.ids, batch.ids.tolist()
    assert np.shares_memory(ids, np.asarray(batch[0]))
    del batch
    gc.collect()
    ours("example").encode_batch(PAIRS * 999)
    assert ids.tolist() == expected


@pytest.mark.parametrize("name", ["bert-uncased", "xlnet"])
@pytest.mark.parametrize("pairs", [None, PAIRS])
@pytest.mark.parametrize(
    ("padding", "setting"),
    [(None, {}), (Padding(direction="left"), {"direction": "left"}), (32, {"length": 32})],
)
def test_arrays_are_the_oracles_padded_rows(name, pairs, padding, setting):
    reference = tokenizers.Tokenizer.from_file(str(path_of(name)))
    reference.enable_padding(pad_id=ours(name).pad_token_id, **setting)
    rows = reference.encode_batch(list(zip(TEXTS, pairs, strict=True)) if pairs else TEXTS)
    arrays = ours(name).encode_batch(TEXTS, pairs, padding=padding).arrays()
    assert as_lists(arrays) == {key: [getattr(row, field) for row in rows] for key, field in COLUMNS.items()}
    for array in arrays.values():
        assert (array.dtype, array.flags.c_contiguous, array.flags.writeable) == (np.int64, True, True)


def test_torch_takes_the_arrays_without_a_copy():
    torch = pytest.importorskip("torch")
    for array in ours("example").encode_batch(TEXTS).arrays().values():
        tensor = torch.from_numpy(array)
        assert (tensor.data_ptr(), tensor.dtype) == (array.ctypes.data, torch.long)


@pytest.mark.parametrize("options", [{}, {"padding": Padding(id=0), "truncation": 8}])
def test_an_empty_batch(options):
    batch = ours("example").encode_batch([], **options)
    assert (len(batch), batch.ids.tolist(), batch.bounds.tolist()) == (0, [], [0])
    assert {array.shape for array in batch.arrays().values()} == {(0, 0)}


def test_byte_offsets_slice_the_utf8_as_offsets_slice_the_text():
    texts = TEXTS[2], "🍵 naïve"
    encoding = ours("bert-uncased").encode(*texts)
    for sequence, chars, data in zip(
        encoding.sequence_ids, encoding.offsets, encoding.byte_offsets, strict=True
    ):
        text = texts[sequence or 0]
        assert text.encode()[slice(*data)].decode() == text[slice(*chars)]
    assert ours("bert-uncased").encode(["é", "绿茶"]).byte_offsets == [(0, 0), (0, 2), (0, 3), (3, 6), (0, 0)]


@pytest.mark.parametrize("restore", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_results_can_be_pickled_without_their_tokenizer(restore):
    options = {"truncation": Truncation(8, stride=1), "padding": Padding(direction="left")}
    batch = ours("bert-uncased").encode_batch(TEXTS, PAIRS, **options)
    restored = restore(batch)
    assert list(map(fields, restored)) == list(map(fields, batch))
    assert as_lists(restored.arrays()) == as_lists(batch.arrays())
    assert restore(batch[0]).char_to_token(0, 1) == batch[0].char_to_token(0, 1) is not None
    assert len(pickle.dumps(batch)) < 5000


@pytest.mark.parametrize("restore", [lambda batch: batch, copy.deepcopy])
@pytest.mark.parametrize("padding", [False, 20])
def test_a_batch_cannot_be_written(restore, padding):
    batch = restore(ours("example").encode_batch(TEXTS, padding=padding and Padding(padding, id=0)))
    for name in ("ids", "bounds"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(batch, name)[1] = 2**30
        with pytest.raises(ValueError, match="WRITEABLE"):
            getattr(batch, name).setflags(write=True)
        with pytest.raises(AttributeError):
            setattr(batch, name, np.zeros(1))
    np.array(batch[0])[:] = 0
    assert batch[0].ids[:3] == oracle("example").encode(TEXTS[0]).ids[:3]


@pytest.mark.parametrize("bounds", [[0, 9], [2, 1], [-4, 1], [0], [], [0, 0]], ids=str)
def test_the_kernel_checks_the_bounds_that_it_is_given(bounds):
    layout = ours("example").encode("")._settings.layout
    ids, kept = np.zeros(3, np.uint32), np.array([1, 0], np.int64)
    with pytest.raises(IndexError):
        layout.post_process(ids, np.array(bounds, np.int64), kept, 0, False, 0, 0, 0)
    with pytest.raises(IndexError):
        layout.measure(np.array([*bounds, -5], np.int64))


@pytest.mark.parametrize("form", [str, str.encode])
def test_all_windows_read_the_text_once_for_their_byte_offsets(form, monkeypatch):
    text, read = "thé 绿茶 " * 100, []
    monkeypatch.setattr(
        "tokenloom.encoding.encoding._char_starts_of", lambda text: read.append(text) or _char_starts_of(text)
    )
    first = pickle.loads(pickle.dumps(ours("example").encode(form(text), truncation=16)))
    assert (len(read), len(first.overflowing) > 10) == (1, True)
    for window in (first, *first.overflowing):
        in_bytes = [tuple(len(text[:at].encode()) for at in span) for span in window.offsets]
        assert window.byte_offsets == in_bytes


@pytest.mark.parametrize("texts", [[], [""], ["Hello", "", "green tea"]])
def test_to_arrow_shares_the_ids_and_outlives_the_batch(texts):
    batch = tokenloom.load("example").encode_batch(texts)
    column, rows = batch.to_arrow(), [row.ids for row in batch]
    assert not any(rows) or np.shares_memory(column.values.to_numpy(), batch.ids)
    del batch
    gc.collect()
    column.validate(full=True)
    assert column.to_pylist() == rows
