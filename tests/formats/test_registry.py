"""The tables that formats, classes and components are added to."""

import json

import pytest

import tokenloom
from tokenloom.formats import components, detection, outputs, registry, tokenizer_json
from tokenloom.spec.record import Component


@pytest.mark.parametrize("format", registry.FORMATS, ids=lambda format: format.name)
def test_a_format_is_found_by_its_names_and_has_its_functions(format, tmp_path):
    assert all(callable(registry.function(name)) for name in (format.read, format.write) if name)
    for name in (*format.file_names, *(f"my-{ending}" for ending in format.endings)):
        assert detection.format_of(b"?", name) is format
        if format.write:
            assert outputs.format_for(outputs.path_of(tmp_path / name)) is format
        else:
            with pytest.raises(tokenloom.TokenloomError, match="read, but not written"):
                outputs.path_of(tmp_path / name)


def test_a_json_key_inside_a_binary_file_is_only_a_token():
    assert detection.format_of(b'\x80\x04C\x09"model":{', "file").name == "pickle"


def test_a_normalizer_is_read_and_written_from_its_record_alone(monkeypatch):
    class Repeat(Component, frozen=True):
        times: int
        separator: str = " "

    monkeypatch.setitem(components._SECTIONS["normalizer"][1], "Repeat", Repeat)
    model = {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}
    source = json.dumps({"model": model, "normalizer": {"type": "Repeat", "times": 2}})
    spec = tokenizer_json.parse(source.encode(), "file")
    assert spec.normalizers == (Repeat(2),)
    written = json.loads(tokenizer_json.dump(spec))["normalizer"]
    assert written == {"type": "Repeat", "times": 2, "separator": " "}
