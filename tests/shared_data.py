"""The zoo, the samples, the corpora and the real inputs. Tests that need them skip without them.

They are in the folder that TOKENLOOM_SHARED names, by default ../shared beside the checkout.
"""

import functools
import hashlib
import itertools
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SHARED = Path(os.environ.get("TOKENLOOM_SHARED") or Path(__file__).resolve().parents[2] / "shared").resolve()
CORPORA = ("english", "code", "cjk", "multilingual")
_ABSENT = "the shared test data is absent: set TOKENLOOM_SHARED"

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=_ABSENT)


def _require_shared():
    if not SHARED.is_dir():
        pytest.skip(_ABSENT)


@functools.cache
def _unpacked(name="zoo"):
    archive = SHARED / f"{name}.tar.zst"
    with archive.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    target = Path(tempfile.gettempdir()) / f"tokenloom-{name}-{digest}"
    if not target.is_dir():
        staging = Path(tempfile.mkdtemp(prefix=f"tokenloom-{name}-"))
        stream = zstd.open(archive, options={zstd.DecompressionParameter.window_log_max: 28})
        with stream, tarfile.open(fileobj=stream, mode="r|") as tar:
            tar.extractall(staging, filter="data")
        try:
            staging.rename(target)
        except OSError:  # Another test process got there first.
            shutil.rmtree(staging)
    return target


def zoo(name):
    """The folder of one tokenizer."""
    _require_shared()
    return _unpacked() / "zoo" / name


def zoo_names(file_name="tokenizer.json"):
    """The folders that hold such a file; none without the shared data."""
    if not SHARED.is_dir():
        return []
    return sorted(path.parent.name for path in (_unpacked() / "zoo").glob(f"*/{file_name}"))


def real_input(kind, name):
    """A published model's folder, chat template or dataset. `kind` is folders, templates or datasets."""
    _require_shared()
    return _unpacked("real-inputs") / "real" / kind / name


def real_input_names(kind):
    """The names that `real_input` takes; none without the shared data."""
    if not SHARED.is_dir():
        return []
    return sorted(path.name for path in real_input(kind, "").iterdir() if path.name != "MANIFEST.tsv")


def sample(name):
    _require_shared()
    return SHARED / "samples" / name


@functools.cache
def tricky_texts():
    _require_shared()
    return json.loads((SHARED / "texts.json").read_text(encoding="utf-8"))


@functools.cache
def corpus_slice(name, count=12, step=97):
    """Every `step`th document of a corpus, `count` in all."""
    _require_shared()
    with zstd.open(SHARED / "corpus" / f"{name}.jsonl.zst") as stream:
        lines = itertools.islice(stream, 0, count * step, step)
        return [json.loads(line)["text"] for line in lines]
