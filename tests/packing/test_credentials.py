"""A URL's credentials reach neither the output nor a message."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import tokenloom
from tokenloom import PackError, TokenloomWarning

pytest.importorskip("aiohttp")


@pytest.fixture
def url(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "tea"}\nbad\n')
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://u:SECRET@127.0.0.1:{server.server_port}/a.jsonl?token=SECRET"
        server.shutdown()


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
