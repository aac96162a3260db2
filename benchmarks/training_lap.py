"""One training run of `benchmarks.training`, in a fresh process of the trainer's own environment.

A trainer gets the documents, and returns a function that counts the tokens of others, or None.
"""

import importlib
import io
import json
import os
import signal
import sys
import time
from pathlib import Path
from types import SimpleNamespace

from benchmarks import memory

GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def tokenloom(library, texts, job):
    options = {"pattern": GPT2_PATTERN, "special_tokens": []} if job.model == "bpe" else {}
    tokenizer = library.train(texts, vocab_size=job.size, model=job.model, **options)
    return lambda others: len(tokenizer.encode_batch(others, add_special_tokens=False).ids)


def tokenizers(library, texts, job):
    splitters, options = library.pre_tokenizers, {"vocab_size": job.size, "show_progress": False}
    if job.model == "bpe":
        tokenizer = library.Tokenizer(library.models.BPE())
        tokenizer.pre_tokenizer = splitters.ByteLevel(add_prefix_space=False)
        trainer = library.trainers.BpeTrainer(initial_alphabet=splitters.ByteLevel.alphabet(), **options)
    else:
        tokenizer = library.Tokenizer(library.models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = library.normalizers.BertNormalizer(lowercase=False)
        tokenizer.pre_tokenizer = splitters.BertPreTokenizer()
        trainer = library.trainers.WordPieceTrainer(special_tokens=BERT_SPECIALS, **options)
    tokenizer.train_from_iterator(texts, trainer)
    return lambda others: sum(map(len, tokenizer.encode_batch_fast(others)))


def sentencepiece(library, texts, job):
    model = io.BytesIO()
    library.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        model_type="unigram" if job.model == "unigram" else "bpe",
        vocab_size=job.size,
        # These make it lose no text, like ours.
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        max_sentence_length=1 << 30,
        num_threads=len(os.sched_getaffinity(0)),
        minloglevel=2,
    )

    def count(others):
        return sum(map(len, library.SentencePieceProcessor(model_proto=model.getvalue()).encode(others)))

    return count


def rustbpe(library, texts, job):
    tokenizer = library.Tokenizer()
    tokenizer.train_from_iterator(iter(texts), job.size, pattern=GPT2_PATTERN)
    return lambda others: sum(len(tokenizer.encode(text)) for text in others)


def gigabpe(library, texts, job):
    """It reads only files, and has no encoder."""
    library.train_bpe([f"{job.folder}/training.txt"], vocab_size=job.size, pretokenizer="bytelevel")


def ffbpe(library, texts, job):
    model = library.train_bpe(texts, vocab_size=job.size)
    return lambda others: sum(len(model.encode(text)) for text in others)


def main():
    job = SimpleNamespace(**json.loads(sys.argv[1]))
    texts, held_out = json.loads(Path(job.folder, "texts.json").read_bytes())
    library = importlib.import_module(job.engine)
    getattr(library, "train", None)  # Ours is imported on first use, and no import is timed.
    signal.alarm(job.time_limit)
    memory.reset_peak()
    before, start, cpu_start = memory.resident(), time.perf_counter(), time.process_time()
    count = globals()[job.engine](library, texts * job.copies, job)
    cost = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu_start}
    cost["bytes"] = memory.peak() - before
    signal.alarm(0)
    print(json.dumps(cost | {"tokens": count(held_out) if count and job.counts else None}))


if __name__ == "__main__":
    main()
