import os
import random

import pytest
import xxhash

from tokenloom.shards import direct
from tokenloom.shards.temp_files import Body


@pytest.mark.skipif(not hasattr(os, "O_DIRECT"), reason="this system writes only through its cache")
@pytest.mark.parametrize("way", ["direct", "refused", "cached"])
def test_a_body_holds_what_was_written_over_several_runs(tmp_path, monkeypatch, way):
    monkeypatch.setattr(direct, "is_worth_it", lambda _: way != "cached")
    monkeypatch.setattr(direct, "_STAGE_BYTES", 3 * 4096)
    if way == "refused":
        monkeypatch.setattr(direct, "_ALIGNMENT", 100)
    chance, path, expected = random.Random(0), tmp_path / "body", bytearray()
    for _ in range(30):
        del expected[chance.randint(0, len(expected)) :]
        body, header = Body(path, len(expected)), chance.randbytes(chance.choice([0, 1024]))
        for _ in range(8):
            expected += (data := chance.randbytes(chance.choice([0, 1, 4095, 4096, 5000, 30_000])))
            body.write(data)
            if chance.random() < 0.2:
                body.overwrite_start(header)
                expected[: len(header)] = header
            if chance.random() < 0.3:
                body.hand_over()
                assert path.read_bytes() == expected
        body.finish()
        body.seal()
        assert path.read_bytes() == expected
        described = body.described("body")
        assert (described.size, described.xxh128) == (len(expected), xxhash.xxh3_128_hexdigest(expected))
