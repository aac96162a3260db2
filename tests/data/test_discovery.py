import json
import os
import posixpath

import fsspec
import pytest
from fsspec.utils import infer_storage_options

from tokenloom import TokenloomWarning
from tokenloom.data import find_inputs, read_documents
from tokenloom.training.inputs import texts_of as training_texts


def texts_of(*names):
    return [row.text for source in find_inputs(names) for row in read_documents(source)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "b.jsonl").write_text('{"text": "b"}')
    (tmp_path / "sub/c.txt").write_text("c")
    return tmp_path


def test_each_file_once(folder):
    (folder / "a.txt").symlink_to("b.jsonl")
    os.link(folder / "sub/c.txt", folder / "sub/d.txt")
    for names in (["."], ["*"], ["**"], ["b.jsonl", "sub/../b.jsonl", "sub"], ["*.jsonl", "b*", "*/*.txt"]):
        with pytest.warns(TokenloomWarning, match="read once"):
            assert texts_of(*(folder / name for name in names)) == ["b", "c"]
    with pytest.warns(TokenloomWarning, match="read once"):
        assert texts_of(folder / "b.jsonl", f"file://{folder}/b.jsonl") == ["b"]
    with pytest.warns(TokenloomWarning, match="read once"):
        assert list(training_texts([folder / "b.jsonl", folder / "b.jsonl"])) == ["b"]


def test_loops_of_links(folder):
    for name in ("sub/up", "sub/again", "here"):
        (folder / name).symlink_to(folder)
    assert texts_of(folder) == texts_of(folder / "**") == texts_of(folder / "**/*.*") == ["b", "c"]


def test_a_folder_that_a_glob_matches_is_read(folder):
    assert texts_of(folder / "**/sub") == texts_of(f"file://{folder}/s*") == ["c"]


def test_json_in_a_folder_is_data_unless_it_is_settings(folder):
    (folder / "a.json").write_text(json.dumps([{"text": "a"}], indent=1))
    (folder / "z.json").write_text('{"text": "z"}')
    (folder / "dataset_info.json").write_text(json.dumps({"features": {"text": {"dtype": "string"}}}))
    with pytest.warns(TokenloomWarning, match="left out 1 of 5 files.*dataset_info"):
        assert texts_of(folder) == ["a", "b", "c", "z"]


def test_a_readme_is_no_corpus_and_hides_none(tmp_path):
    (tmp_path / "README.txt").write_text("about")
    (tmp_path / "part-0").write_text("a")
    assert "a" in texts_of(tmp_path)
    (tmp_path / "b.jsonl").write_text('{"text": "b"}')
    with pytest.warns(TokenloomWarning, match="README.txt"):
        assert texts_of(tmp_path) == ["b"]


class Hosted(fsspec.AbstractFileSystem):
    """Like FTP, SFTP and HDFS, it has the host in its settings and not in its paths. It opens no socket."""

    protocol = "hosted"
    root_marker = "/"

    def __init__(self, **settings):
        super().__init__()
        assert settings == {"host": "127.0.0.1", "port": 21, "username": "me", "url_query": "k=v"}

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(path)["path"].rstrip("/") or "/"

    @staticmethod
    def _get_kwargs_from_urls(path):
        return {
            key: value
            for key, value in infer_storage_options(path).items()
            if key not in ("path", "protocol")
        }

    def ls(self, path, detail=True, **options):
        kinds = {"/data": "directory", "/data/a.txt": "file", "/data/.b.txt": "file"}
        names = [name for name in kinds if posixpath.dirname(name) == self._strip_protocol(path)]
        return [{"name": name, "type": kinds[name], "size": 1} for name in names]


@pytest.mark.parametrize("path", ["/data", "/data/", "/", "/data/a*", "/d*"])
def test_a_url_keeps_its_host_login_and_query(path):
    fsspec.register_implementation("hosted", Hosted, clobber=True)
    found = find_inputs([f"hosted://me@127.0.0.1:21{path}?k=v"])
    assert [source.path for source in found] == ["hosted://me@127.0.0.1:21/data/a.txt?k=v"]
