"""Character maps for Precompiled normalizers, built by SentencePiece."""

import functools
import tempfile
from pathlib import Path

import sentencepiece
from sentencepiece import sentencepiece_model_pb2


def _charsmap(**source):
    sentencepiece.set_min_log_level(2)
    serialized = sentencepiece.SentencePieceNormalizer(**source).serialized_model_proto()
    return sentencepiece_model_pb2.ModelProto.FromString(serialized).normalizer_spec.precompiled_charsmap


def _hex(text):
    return " ".join(f"{ord(char):X}" for char in text)


@functools.cache
def named(rule_name):
    """One of SentencePiece's own maps. T5 and XLM-R carry `nmt_nfkc`."""
    return _charsmap(rule_name=rule_name)


def from_rules(rules):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rules.tsv"
        path.write_text("".join(f"{_hex(old)}\t{_hex(new)}\n" for old, new in rules.items()))
        return _charsmap(rule_tsv=str(path))
