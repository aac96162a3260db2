"""A URL's credentials reach neither the output nor a message."""

import fsspec
import pytest

import tokenloom
from tokenloom import PackError, TokenloomWarning


@pytest.fixture
def url(tmp_path):
    """Of a local file that opens only with a token."""

    class Signed(fsspec.AbstractFileSystem):
        protocol = "signed"

        def info(self, path, **_):
            return {"name": path, "type": "file", "size": file.stat().st_size}

        def _open(self, path, *_, **__):
            assert "token=SECRET" in path
            return file.open("rb")

    (file := tmp_path / "a.jsonl").write_text('{"text": "tea"}\nbad\n')
    fsspec.register_implementation("signed", Signed, clobber=True)
    return "signed://u:SECRET@bucket/a.jsonl?token=SECRET"


def test_a_run_resumes_with_other_credentials_and_stores_none(pack, url, out, tmp_path):
    def stored():
        return b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())

    with pytest.raises(PackError, match="line 2") as refusal:
        pack(url)
    assert "SECRET" not in str(refusal.value)
    assert b"a.jsonl" in stored() and b"SECRET" not in stored()
    with pytest.warns(TokenloomWarning, match="left out"):
        pack(url + "2", skip_bad=True)
    assert b"SECRET" not in stored()
    with pytest.warns(TokenloomWarning, match="without its credentials"):
        assert tokenloom.verify_pack(out) == []
    (tmp_path / "a.jsonl").write_text('{"text": "sea"}\nbad\n')
    with pytest.raises(PackError, match="has changed") as refusal:
        pack(url + "3", skip_bad=True, verify=True)
    assert "SECRET" not in str(refusal.value)
