import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import tokenloom
from tests.cli.conftest import example_oracle  # noqa: F401
from tokenloom import PackError, open_shards
from tokenloom.shards import dataset
from tokenloom.shards.layouts import LAYOUTS

STORED = Path(__file__).parents[1] / "stored/v1/finished"
TEXTS = ["tea " * (index % 23) + str(index) for index in range(150)]
CHAT = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "content": "Yes."}]


def written(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.fixture
def texts(tmp_path):
    return written(tmp_path / "texts.jsonl", [{"text": text} for text in TEXTS])


def ids_of(rows):
    return [row["input_ids"].tolist() for row in rows]


@pytest.mark.parametrize("format", LAYOUTS)
def test_each_layout_gives_its_documents_back(format, pack, texts, out, example_oracle, monkeypatch):  # noqa: F811
    monkeypatch.setattr(dataset, "_SCANNED_AT_ONCE", 61)
    monkeypatch.setattr(dataset, "_OPEN_SHARDS", 2)
    manifest = pack(texts, format=format, shard_size=None if format == "nanogpt" else 700)
    end, rows = [manifest.options.separator], open_shards(out)
    expected = [each.ids for each in example_oracle.encode_batch(TEXTS)]
    expected = [end + ids if format == "llmc" else ids + end for ids in expected]
    assert ids_of(rows) == ids_of(pickle.loads(pickle.dumps(rows))) == expected
    assert ids_of(rows[::-7]) == expected[::-7]
    row = rows[np.int64(-1)]["input_ids"]
    assert (row.tolist(), row.dtype, row.flags.writeable) == (expected[-1], np.int64, True)
    with pytest.raises(IndexError):
        rows[len(TEXTS)]


def test_a_stream_in_rows_of_one_length(pack, texts, out):
    pack(texts, format="llmc", shard_size=700)
    *full, last = ids_of(open_shards(out, row_length=64))
    assert {len(row) for row in full} == {64}
    assert np.concatenate([*full, last]).tolist() == np.concatenate(ids_of(open_shards(out))).tolist()


def test_an_empty_document_keeps_its_row(pack, tmp_path, out, example_oracle):  # noqa: F811
    pack(written(tmp_path / "a.jsonl", [{"text": ""}, {"text": "tea"}, {"text": ""}]), separator=False)
    assert ids_of(open_shards(out)) == [[], example_oracle.encode("tea").ids, []]


@pytest.mark.parametrize("format", ["datatrove", "parquet"])
def test_chats_have_their_mask_and_labels(format, pack, tmp_path, out, example, command):
    pack(written(tmp_path / "chats.jsonl", [{"messages": CHAT}] * 3), format=format, chat=True)
    row = open_shards(out)[2]
    assert (
        example.decode(row["input_ids"][row["assistant_masks"] == 1], skip_special_tokens=False)
        == "Yes.<|im_end|>"
    )
    assert (row["labels"] == np.where(row["assistant_masks"], row["input_ids"], -100)).all()
    shown = command("show", "example", out, "--row", 2, "--json")
    cells = json.loads(shown.out)[0]["cells"]
    assert ("".join(cell["shown"] for cell in cells if cell["assistant"]), shown.err) == (
        "Yes.<|im_end|>",
        "",
    )
    assert "has 3 rows" in command("show", "example", out, "--row", 3).err


def test_pairs_and_labels(pack, tmp_path, example):
    pack(
        written(tmp_path / "a.jsonl", [{"prompt": "Tea?", "chosen": "Yes.", "rejected": "No."}]),
        format="parquet",
        chat=True,
        output=tmp_path / "a",
    )
    (pair,) = open_shards(tmp_path / "a")
    assert [example.decode(pair[side]).strip() for side in ("chosen_ids", "rejected_ids")] == ["Yes.", "No."]
    assert "rejected, " in str(tokenloom.show(example, pair))
    pack(
        written(tmp_path / "b.jsonl", [{"messages": CHAT, "label": False}]),
        format="parquet",
        chat=True,
        output=tmp_path / "b",
    )
    assert open_shards(tmp_path / "b")[0]["label"] is False


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_the_first_releases_shards(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    for split in {shard["split"] for shard in manifest["shards"]}:
        tokens = sum(shard["tokens"] for shard in manifest["shards"] if shard["split"] == split)
        assert sum(map(len, ids_of(open_shards(folder, split)))) == tokens


def test_mistakes(pack, texts, out, tmp_path):
    manifest = pack(texts)
    for arguments, message in [
        ({"split": "val"}, "without a validation"),
        ({"split": "test"}, "no split"),
        ({"row_length": 8}, "keeps the rows"),
    ]:
        with pytest.raises(PackError, match=message):
            open_shards(out, **arguments)
    shutil.copy(texts, out / manifest.shards[0].files[0].name)
    with pytest.raises(PackError, match="was written with"):
        open_shards(out)
    with pytest.raises(PackError, match="finished run"):
        open_shards(tmp_path)


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("format", ["megatron", "parquet"])
def test_a_torch_loader_with_workers(format, start, pack, texts, out):
    torch = pytest.importorskip("torch")
    pack(texts, format=format, row_length=32, shard_size=640)
    rows = open_shards(out)
    expected = ids_of(rows)
    loader = torch.utils.data.DataLoader(rows, batch_size=4, num_workers=2, multiprocessing_context=start)
    assert torch.cat([batch["input_ids"] for batch in loader]).tolist() == expected
