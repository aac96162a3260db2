"""Each format against its own library: `python -m benchmarks.formats`. It writes results/formats.

It needs the test extra, `pip install mistral-common`, and the shared test data.
"""

import argparse
import base64
import json
import shutil
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import sentencepiece
import tiktoken
import zstandard
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken_ext.openai_public import r50k_pat_str
from transformers import AutoTokenizer, logging

import tokenloom
from benchmarks.tables import Table, save
from tests import shared_data

FOLDERS = ("bert-ner", "mpnet", "trocr", "smollm2", "whisper", "wav2vec2")
MODELS = ("sp-llama2", "sp-mistral-v3", "sp-ja", "sp-xlnet", "t5", "xlm-roberta")
GGUF = ("bert-bge", "deepseek-coder", "falcon", "llama-spm", "mpt", "starcoder")


def documents(step):
    for name in shared_data.CORPORA:
        with zstandard.open(
            shared_data.SHARED / "corpus" / f"{name}.jsonl.zst", "rt", encoding="utf-8"
        ) as lines:
            yield from (json.loads(line)["text"] for number, line in enumerate(lines) if number % step == 0)


def by_transformers(folder):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return lambda text: tokenizer(text)["input_ids"], tokenizer.decode


def by_sentencepiece(path):
    processor = sentencepiece.SentencePieceProcessor(model_file=str(path))
    return processor.encode, processor.decode


def by_tiktoken(path):
    lines = map(bytes.split, path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    encoding = tiktoken.Encoding("", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens={})
    return encoding.encode_ordinary, encoding.decode


def by_mistral(path):
    tokenizer = Tekkenizer.from_file(path)
    return lambda text: tokenizer.encode(text, bos=False, eos=False), tokenizer.decode


LIBRARIES = {
    "transformers": by_transformers,
    "sentencepiece": by_sentencepiece,
    "tiktoken": by_tiktoken,
    "mistral-common": by_mistral,
}


def cases(scratch):
    """The name, the source, and the library."""
    for name in FOLDERS:
        ignore = shutil.ignore_patterns("tokenizer.json")
        yield name, shutil.copytree(shared_data.zoo(name), scratch / name, ignore=ignore), "transformers"
    for name in MODELS:
        yield name, next(shared_data.zoo(name).glob("*.model")), "sentencepiece"
    yield "tiktoken-whisper", shared_data.zoo("tiktoken-whisper") / "multilingual.tiktoken", "tiktoken"
    yield "tekken", shared_data.zoo("tekken") / "tekken.json", "mistral-common"


def differences(texts, source, library):
    """Each text that differs, with whether its ids do. Otherwise it is what they decode to."""
    tokenizer = tokenloom.load(source, pattern="gpt2" if library == "tiktoken" else None)
    encode, decode = LIBRARIES[library](source)
    # The other libraries never read a special token from text.
    plain = library != "transformers"
    for text in texts:
        ids = encode(text)
        if tokenizer.encode(text, split_special_tokens=plain, threads=1).ids != ids:
            yield text, True
        elif tokenizer.unk_token_id not in ids and tokenizer.decode(ids, skip_special_tokens=plain) != decode(
            ids
        ):
            yield text, False


def row(texts, name, source, library, listing):
    hard = set(shared_data.tricky_texts())
    found = list(differences([*texts, *sorted(hard)], source, library))
    if listing:
        (listing / f"{name}.json").write_text(json.dumps(found))
    counts = Counter((text in hard, in_ids) for text, in_ids in found)
    decoded = counts[False, False] + counts[True, False]
    return [name, library, f"{counts[False, True]:,}", str(counts[True, True]), f"{decoded:,}"]


def gguf_cases():
    wrong = total = 0
    for name in GGUF:
        folder = shared_data.zoo(f"gguf-{name}")
        texts, answers = (next(folder.glob(f"*.{end}")).read_bytes().decode() for end in ("inp", "out"))
        tokenizer = tokenloom.load(folder)
        for text, ids in zip(texts.split("\n__ggml_vocab_test__\n")[:-1], answers.splitlines(), strict=True):
            total += 1
            wrong += tokenizer.encode(text, add_special_tokens=False).ids != list(map(int, ids.split()))
    return f"GGUF: {wrong} of {total} cases differ"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=100, help="take every so many documents of the corpora")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the rows to run")
    parser.add_argument("--listing", type=Path, metavar="FOLDER", help="write the texts that differ there")
    arguments = parser.parse_args()
    texts = list(documents(arguments.step))
    logging.set_verbosity_error()
    warnings.simplefilter("ignore", tokenloom.TokenloomWarning)
    with tempfile.TemporaryDirectory() as scratch:
        chosen = (case for case in cases(Path(scratch)) if not arguments.only or case[0] in arguments.only)
        rows = [row(texts, *case, arguments.listing) for case in chosen]
    header = [
        "File",
        "Library",
        "Documents with other ids",
        "Hard texts with other ids",
        "Other decoded text",
    ]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    conditions = f"{len(texts):,} documents, {megabytes:.1f} MB\n{gguf_cases()}"
    print(table := Table(header, rows), conditions, sep="\n\n")
    if not arguments.only:
        save("formats", {"differences": table}, conditions)


if __name__ == "__main__":
    main()
