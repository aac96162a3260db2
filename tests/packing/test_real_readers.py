"""The trainers' own readers. CI skips those that need torch; docs/internals/testing.md has the command."""

import pytest

import tokenloom
from tests import loading
from tests.packing.shard_files import flat, jsonl, oracle_ids, separated, texts

EXPECTED = separated(oracle_ids(texts(300)), "any")


@pytest.fixture(params=[2, 4])
def width(request):
    return request.param


@pytest.fixture
def packed(tmp_path, out, width, small_steps):
    """The wide tokenizer is the example with one more id."""
    document = loading.document_of("example")
    if width == 4:
        document["model"]["vocab"]["unreachable"] = 70_000
    source = loading.written(document, tmp_path)
    separator = loading.tokenizers.Tokenizer.from_file(str(source)).token_to_id("<|im_end|>")

    def packed(format, **options):
        corpus = jsonl(tmp_path / "a.jsonl", texts(300))
        tokenloom.pack(
            source, corpus, format=format, output=out, separator=separator, shard_size=9000, **options
        )
        return separated(oracle_ids(texts(300), source), format, separator)

    return packed


def test_megatron(packed, out, width):
    indexed = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    expected, found = packed("megatron"), []
    for path in sorted(out.glob("*.idx")):
        shard = indexed.IndexedDataset(str(path.with_suffix("")))
        found += [row.tolist() for row in shard[:]]
        builder = indexed.IndexedDatasetBuilder(
            str(out / "theirs.bin"), indexed.DType.optimal_dtype(width * 20_000)
        )
        for row in found[-len(shard) :]:
            builder.add_document(row, [len(row)])
        builder.finalize(str(out / "theirs.index"))
        assert (out / "theirs.index").read_bytes() == path.read_bytes()
        assert (out / "theirs.bin").read_bytes() == path.with_suffix(".bin").read_bytes()
    assert found == expected


def test_datatrove(packed, out, width):
    pytest.importorskip("torch")
    dataset = pytest.importorskip("datatrove.utils.dataset")
    expected, found = flat(packed("datatrove", row_length=50, validation=100)), []
    for split in ("val", "train"):
        rows = dataset.DatatroveFolderDataset(str(out / split), seq_len=49, token_size=width)
        found += [rows[index]["input_ids"].tolist() for index in range(len(rows))]
    assert flat(found)[: len(expected)] == expected and len(found) == -(-len(expected) // 50)


def test_datatroves_index_and_metadata(packed, out, width):
    tokens = pytest.importorskip("datatrove.pipeline.tokens")
    humanize = pytest.importorskip("humanize")
    expected, lengths = packed("datatrove"), []
    for path in sorted(out.glob("*.ds")):
        with path.with_suffix(".ds.index").open("rb") as index:
            ends = [0, *map(int, tokens.merger.load_doc_ends(index))]
        lengths += map(int.__sub__, ends[1:], ends)
        lines = path.with_suffix(".ds.metadata").read_text().split("\n")
        assert lines[0].endswith(f"|{width}") and lines[1:] == [
            str(ends[-1]),
            humanize.metric(ends[-1], unit="T"),
        ]
    assert lengths == list(map(len, expected))


def test_datasets(pack, corpus, out, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_DATASETS_OFFLINE", "1")
    datasets = pytest.importorskip("datasets")
    pack(corpus, format="parquet", shard_size=9000, validation=1000)
    splits = datasets.load_dataset(str(out), cache_dir=str(tmp_path / "cache"))
    assert [*splits["validation"]["input_ids"], *splits["train"]["input_ids"]] == EXPECTED
