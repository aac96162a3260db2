import csv
import gzip
import json
import re

import fsspec
import numpy as np
import pyarrow as pa
import pytest
import zstandard
from pyarrow import feather, parquet

import tokenloom
from tests import loading, shared_data
from tests.packing.shard_files import (
    EOS,
    FORMATS,
    TURN_END,
    contents,
    flat,
    jsonl,
    oracle_ids,
    read_rows,
    read_shards,
    separated,
    texts,
)
from tokenloom import PackError, TokenloomWarning

ROW_FORMATS = ["megatron", "datatrove", "parquet"]
TEXTS = texts(300)
IDS = oracle_ids(TEXTS)


def word_level(folder, ids):
    model = {"type": "WordLevel", "vocab": {f"w{id}": id for id in ids}, "unk_token": "w0"}
    return loading.written({"model": model, "pre_tokenizer": {"type": "WhitespaceSplit"}}, folder)


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_holds_the_oracles_ids(pack, corpus, out, format):
    manifest = pack(corpus, format=format)
    rows, expected = read_rows(out, format), separated(IDS, format)
    assert rows == (expected if format in ROW_FORMATS else [flat(expected)])
    assert (manifest.counts.documents, manifest.counts.tokens) == (300, len(flat(expected)))
    assert tokenloom.verify_pack(out) == []


@pytest.mark.parametrize("format", ROW_FORMATS)
@pytest.mark.parametrize("size", [150, 4000])
def test_a_shard_takes_whole_documents_while_they_fit(pack, corpus, out, format, size):
    pack(corpus, format=format, shard_size=size)
    expected = [[]]
    for row in separated(IDS, format):
        if expected[-1] and len(flat(expected[-1])) + len(row) > size:
            expected.append([])
        expected[-1].append(row)
    assert read_shards(out, format) == expected


def test_llmc_fills_each_shard_and_can_give_the_first_to_validation(pack, corpus, out):
    pack(corpus, format="llmc", shard_size=5000, validation=5000, name="tea")
    stream = flat(separated(IDS, "llmc"))
    assert read_rows(out, "llmc", "val") == [stream[:5000]]
    assert read_rows(out, "llmc") == [stream[at : at + 5000] for at in range(5000, len(stream), 5000)]
    assert (out / "tea_val_000000.bin").exists() and (out / "tea_train_000001.bin").exists()


@pytest.mark.parametrize("format", FORMATS)
def test_validation_by_tokens_takes_the_start(pack, corpus, out, format):
    pack(corpus, format=format, validation=3000)
    val, train = (flat(read_rows(out, format, split)) for split in ("val", "train"))
    assert val + train == flat(separated(IDS, format))
    assert 3000 - max(map(len, IDS)) <= len(val) <= 3000


def test_validation_by_share_depends_on_a_document_alone(pack, tmp_path):
    rows = [f"cup {number}" for number in range(2000)]
    for format, order in (("parquet", rows), ("datatrove", rows[::-1] * 2)):
        pack(jsonl(tmp_path / "a.jsonl", order), format=format, output=tmp_path / format, validation=0.1)
    val, train = (read_rows(tmp_path / "parquet", "parquet", split) for split in ("val", "train"))
    expected = separated(oracle_ids(rows), "parquet")
    assert 150 < len(val) < 250
    assert (val, train) == ([row for row in expected if row in val], [r for r in expected if r not in val])
    assert read_rows(tmp_path / "datatrove/val", "datatrove", "val") == val[::-1] * 2


@pytest.mark.parametrize("format", ROW_FORMATS)
def test_fixed_rows_lose_no_token(pack, corpus, out, example, format):
    manifest = pack(corpus, format=format, row_length=64, shard_size=1000, validation=100)
    stream = flat(separated(IDS, format))
    padding = -len(stream) % 64
    val, train = read_rows(out, format, "val"), read_shards(out, format)
    assert val + flat(train) == np.reshape(stream + [example.pad_token_id] * padding, (-1, 64)).tolist()
    assert (len(val), {len(shard) for shard in train[:-1]}) == (2, {15})
    assert sum(shard.padding for shard in manifest.shards) == padding > 0


@pytest.mark.parametrize("format", ROW_FORMATS)
def test_without_a_separator_empty_documents_still_count(pack, corpus, out, format):
    pack(corpus, format=format, separator=False, shard_size=3000)
    assert read_rows(out, format) == IDS and [] in IDS


def test_every_input_format_and_any_threads_give_the_same_shards(pack, corpus, tmp_path):
    data, table = corpus.read_bytes(), pa.table({"id": range(300), "text": TEXTS})
    (tmp_path / "windows.json").write_bytes(b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n \n"))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(data))
    (tmp_path / "a.jsonl.zst").write_bytes(zstandard.compress(data))
    parquet.write_table(table, tmp_path / "a.parquet", row_group_size=20, compression="none")
    feather.write_feather(table, tmp_path / "a.arrow", chunksize=20)
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(TEXTS)])
    (tmp_path / "many").mkdir()
    for start in range(0, 300, 7):
        jsonl(tmp_path / f"many/{start:03}.jsonl", TEXTS[start : start + 7])
    (tmp_path / "many/empty.jsonl").touch()
    fsspec.filesystem("memory").pipe(f"/{tmp_path.name}/a.jsonl", data)
    urls = f"memory://{tmp_path.name}", f"file://{tmp_path}/a.parquet"
    for number, source in enumerate([*sorted(tmp_path.iterdir()), tmp_path / "many/*.jsonl", *urls]):
        output = tmp_path / f"out{number}"
        pack(source, format="parquet", output=output, shard_size=9000, threads=1 + number % 4)
        assert tokenloom.verify_pack(output) == []
        (output / "manifest.json").unlink()
        assert contents(output) == contents(tmp_path / "out0"), source
    assert read_rows(tmp_path / "out0", "parquet") == separated(IDS, "parquet")


@pytest.mark.parametrize(("format", "rows"), [(None, ["a\n\nb c\n"]), ("lines", ["a", "b c"])])
def test_text_files(pack, tmp_path, out, format, rows):
    (tmp_path / "a.txt").write_bytes(b"\xef\xbb\xbfa\r\n\r\nb c\r\n")
    pack(tmp_path / "a.txt", input_format=format)
    assert read_rows(out, "megatron") == separated(oracle_ids(rows), "megatron")


@pytest.mark.parametrize(
    ("format", "highest", "dtype"),
    [
        ("megatron", 65_498, "uint16"),
        ("megatron", 65_499, "int32"),
        ("nanogpt", 65_535, "uint16"),
        ("llmc", 65_535, "uint16"),
        ("llmc", 65_536, "uint32"),
        ("datatrove", 65_535, "uint16"),
        ("datatrove", 65_536, "uint32"),
    ],
)
def test_the_highest_id_sets_the_width(tmp_path, out, format, highest, dtype):
    source, corpus = word_level(tmp_path, [0, 1, highest]), jsonl(tmp_path / "a.jsonl", [f"w{highest}"])
    assert tokenloom.pack(source, corpus, format=format, output=out, separator=1).options.dtype == dtype
    assert read_rows(out, format) == separated([[highest]], format, 1)


def test_an_id_that_does_not_fit_is_refused_before_any_work(tmp_path, corpus, out):
    with pytest.raises(PackError, match=r"16 bits.*65,536"):
        tokenloom.pack(word_level(tmp_path, [0, 65_536]), corpus, format="nanogpt", output=out, separator=0)
    assert not out.exists()


def test_the_files_template_counts_and_its_truncation_and_padding_do_not(tmp_path):
    oracle = loading.oracle("example").from_file(str(loading.EXAMPLE))
    oracle.post_processor = loading.tokenizers.processors.TemplateProcessing(
        "B $A E", special_tokens=[("B", 7), ("E", EOS)]
    )
    oracle.enable_truncation(4)
    oracle.enable_padding(length=99)
    oracle.save(source := str(tmp_path / "tokenizer.json"))
    corpus = jsonl(tmp_path / "a.jsonl", ["A cup of green tea, please<|im_end|>"])
    [plain], [start] = (
        oracle_ids(["A cup of green tea, please<|im_end|>"]),
        oracle_ids(["A cup of green tea, please"]),
    )
    for option, value, expected in (
        ("strict", True, [7, *plain, EOS]),
        ("add_special_tokens", False, [*plain, EOS]),
        ("allow_special_tokens", True, [7, *start, TURN_END, EOS]),
    ):
        output = tmp_path / option
        tokenloom.pack(source, corpus, format="parquet", output=output, **{option: value})
        assert read_rows(output, "parquet") == [expected]


def test_a_separator_that_text_can_spell_is_pointed_out(pack, tmp_path):
    with pytest.warns(TokenloomWarning, match="Separators inside documents: 2"):
        pack(jsonl(tmp_path / "a.jsonl", ["!", "tea", "!"]), separator="!")


def test_dropout_is_repeatable(tmp_path, corpus, small_steps):
    document = loading.document_of("example")
    document["model"]["dropout"] = 0.3
    source = loading.written(document, tmp_path)
    for threads in (1, 3):
        output = tmp_path / str(threads)
        tokenloom.pack(source, corpus, format="megatron", output=output, separator=False, threads=threads)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")
    assert read_rows(output, "megatron") != IDS


@pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")
@pytest.mark.parametrize("name", ["gpt2", "llama2", "t5", "bert-uncased"])
def test_real_tokenizers(tmp_path, out, name):
    rows = flat(shared_data.corpus_slice(corpus, 4) for corpus in shared_data.CORPORA)
    # The oracle lets T5's text make special tokens.
    rows += [
        text for text in shared_data.tricky_texts() if name != "t5" or not re.search("<(/s|pad|extra)", text)
    ]
    corpus, path = jsonl(tmp_path / "a.jsonl", rows), loading.path_of(name)
    tokenloom.pack(
        loading.ours(name), corpus, format="megatron", output=out, separator=2, add_special_tokens=False
    )
    assert read_rows(out, "megatron") == separated(oracle_ids(rows, path), "", 2)


@pytest.mark.parametrize("source", ["a.jsonl", "a.parquet"])
def test_chats_and_their_masks(pack, tmp_path, source):
    oracle, chats, ids, masks = loading.oracle("example"), [], [], []
    for question in ["tea <|im_end|>", *(f"cup {number}" for number in range(60))]:
        chats.append([{"role": "user", "content": question}, {"role": "assistant", "content": "Green."}])
        asked, header, answer, newline = oracle_ids([f"user\n{question}", "assistant\n", "Green.", "\n"])
        start = oracle.token_to_id("<|im_start|>")
        prompt = [start, *asked, TURN_END, *newline, start, *header]
        ids.append([*prompt, *answer, TURN_END, *newline])
        masks.append([0] * len(prompt) + [1] * (len(answer) + 1) + [0])
    jsonl(tmp_path / "a.jsonl", chats, "messages")
    parquet.write_table(pa.table({"messages": chats, "tools": [None] * 61}), tmp_path / "a.parquet")
    pack(tmp_path / source, format="parquet", output=tmp_path / "p", chat=True)
    table = parquet.read_table(tmp_path / "p/corpus-train-000000.parquet")
    assert (table["input_ids"].to_pylist(), table["assistant_masks"].to_pylist()) == (ids, masks)
    pack(tmp_path / source, format="datatrove", output=tmp_path / "d", chat=True)
    assert list((tmp_path / "d/corpus_train_000000.ds.loss").read_bytes()) == flat(masks)
    assert read_rows(tmp_path / "d", "datatrove") == ids


def test_a_chats_own_tools_and_variables_reach_the_template(pack, tmp_path, out):
    template = (
        "{{ tools[0].name }} {{ a }} {{ b }}{% generation %}{{ messages[0].content }}{% endgeneration %}"
    )
    row = {"messages": '[{"role": "assistant", "content": "!"}]', "tools": '[{"name": "kettle"}]'}
    (tmp_path / "a.jsonl").write_text(json.dumps(row | {"chat_template_kwargs": {"a": 1, "b": 2}}))
    pack(tmp_path / "a.jsonl", format="parquet", chat=True, template=template, variables={"b": 3})
    assert read_rows(out, "parquet") == oracle_ids(["kettle 1 3!"])
