import json

import datasets
import pyarrow as pa
import pytest
from pyarrow import parquet

from tokenloom.data import Input, read_rows


def chat(name, arguments, content):
    call = {"type": "function", "function": {"name": name, "arguments": arguments}}
    properties = {key: {"type": "string"} for key in arguments}
    return {
        "messages": [{"role": "user", "content": content}, {"role": "assistant", "tool_calls": [call]}],
        "tools": [{"type": "function", "function": {"name": name, "parameters": {"properties": properties}}}],
    }


ROWS = [chat("brew", {"tea": "thé/vert", "cups": 2}, "Tea?"), chat("book", {"day": "2024-05-01"}, "42")]


def read_back(path):
    """As text, so that the order of keys counts."""
    return json.dumps([row.value for row in read_rows(Input(path))])


@pytest.mark.parametrize("how", ["from_list", "from_json", "structs_from_json"])
def test_parquet_from_datasets_gives_the_rows_of_its_jsonl(how, tmp_path):
    source, path = tmp_path / "rows.jsonl", tmp_path / "rows.parquet"
    source.write_text("\n".join(map(json.dumps, ROWS)))
    if how == "from_list":
        datasets.Dataset.from_list(ROWS).to_parquet(path)
    elif how == "from_json":
        datasets.Dataset.from_json(str(source), cache_dir=str(tmp_path / "cache")).to_parquet(path)
    else:
        parquet.write_table(pytest.importorskip("pyarrow.json").read_json(source), path)
    assert read_back(path) == json.dumps(ROWS)


def test_a_null_that_was_written_stays(tmp_path):
    rows = [{"call": {"cups": 2, "milk": None}}, {"call": {"cups": 1, "milk": None}}]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    assert read_back(tmp_path / "rows.parquet") == json.dumps(rows)


def test_a_map_is_an_object(tmp_path):
    column = pa.array([[("cups", 2)]], pa.map_(pa.string(), pa.int8()))
    parquet.write_table(pa.table({"arguments": column}), tmp_path / "rows.parquet")
    assert read_back(tmp_path / "rows.parquet") == '[{"arguments": {"cups": 2}}]'
