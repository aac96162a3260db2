"""Trains vocabularies beside other trainers, and writes docs/training-speed.md.

A run replaces the rows that it measures. The page is written once the cache has them all, or with --partial.
"""

import argparse
import json
import random
import sys

import zstandard

import tokenloom
from benchmarks.engines import OURS
from benchmarks.pages import DOCS, figure, machine, table
from benchmarks.workspace import Workspace, add_location_options, fingerprint, progress, some_of

SIZE = 32_768
CORPORA = ("english", "code", "cjk", "multilingual")
REQUIREMENTS = {
    "tokenizers": "tokenizers==0.23.3",
    "sentencepiece": "sentencepiece==0.2.3",
    "rustbpe": "rustbpe==0.1.0",
    "gigabpe": "gigabpe==0.1.0",
    "ffbpe": "ffbpe==0.1.10",
}
PEERS = {
    "bpe": ("tokenizers", "rustbpe", "gigabpe", "ffbpe"),
    "unigram": ("sentencepiece",),
    "wordpiece": ("tokenizers",),
}
LETTERS = {"DNA": "ACGT", "unspaced Chinese": "".join(map(chr, range(0x4E00, 0x5E00)))}
MEGABYTES = (1, 4, 16)
COPIES = (1, 4, 16)
NEW_TOKENS = 4_000
LONGEST_LAP = 3_600

_PAGE = """\
# Training: speed, memory and quality

`python -m benchmarks.training` writes this page. Measured on {machine}.

Each trainer runs once, in a fresh process on one core, to {size:,} entries. Time is CPU time. Other load on the
machine inflates it, so trust the ratios. `--cores 2` prints wall-clock time on two cores instead. Merging is serial in tokenloom, so
expect the ratios to shrink as cores are added. Memory is the peak above what the process held with the texts loaded.
Imports are not timed; tokenloom's time includes compiling and checking its result. Every tenth document is held out.

A peer's cell has its seconds, its time as a multiple of tokenloom's, and its memory. The last column is tokenloom's count
of tokens for the held-out text, against the first peer's: less is better. The peers are {peers}.

## Byte-level BPE

All split by GPT-2's pattern, the only one that every peer has. gigabpe reads a file, line by line; the others get
documents from a list.

{bpe}

## Unigram

sentencepiece is set to lose no text, as tokenloom does: byte fallback, no normalization, white space kept. Each splits
in its own default way. tokenloom's lets a token hold both letters and punctuation, which is part of its lead in tokens.

{unigram}

## WordPiece

Both use BERT's cased pipeline.

{wordpiece}

## Growth

Memory follows the distinct pieces. The English corpus, repeated:

{copies}

One piece of random letters with no space in it. Growth is the time per byte at the largest size over that at the size
before: 1 is linear, and 4 would be quadratic.

{runs}

## Extending

GPT-2 with {new_tokens:,} more tokens from the cjk corpus.

{extend}
"""


class Benchmark:
    def __init__(self, options):
        self.workspace, self.cores = Workspace(options), options.cores

    def race(self, model, corpus):
        folder = self._corpus(corpus)
        ours, first, *others = (
            self._lap(engine, model, folder, counts=index < 2)
            for index, engine in enumerate((OURS, *PEERS[model]))
        )
        tokens = f"{ours['tokens'] / first['tokens'] - 1:+.2%}" if first.get("tokens") else ""
        megabytes = (folder / "training.txt").stat().st_size / 1e6
        cells = [self._cell(answer, ours) for answer in (ours, first, *others)]
        return [[f"{corpus}, {megabytes:.0f} MB", *cells, tokens]]

    def copies(self):
        folder = self._corpus("english")
        return [["bpe", *(self._cell(self._lap(OURS, "bpe", folder, copies=copies)) for copies in COPIES)]]

    def runs(self):
        rows = []
        for name, letters in LETTERS.items():
            for model in ("bpe", "unigram"):
                answers = [self._lap(OURS, model, self._run(letters, size)) for size in MEGABYTES]
                growth = answers[-1]["time"] / answers[-2]["time"] * MEGABYTES[-2] / MEGABYTES[-1]
                rows.append([name, model, *map(self._cell, answers), f"{growth:.2f}"])
        return rows

    def extend(self):
        old = tokenloom.load(self.workspace.tokenizer("gpt2"))
        cjk, english = (json.loads((self._corpus(c) / "texts.json").read_bytes()) for c in ("cjk", "english"))
        new = tokenloom.extend(old, cjk[0], new_tokens=NEW_TOKENS).tokenizer
        moved = sum(new.token_to_id(token) != id for token, id in old.get_vocab().items())
        rows = []
        for name, texts in (("cjk, held out", cjk[1]), ("english, all", english[0] + english[1])):
            before, after = ([len(row) for row in one.encode_batch(texts)] for one in (old, new))
            longer = sum(map(int.__lt__, before, after))
            rows.append(
                [name, f"{sum(before):,}", f"{sum(after):,}", f"{longer} of {len(texts):,}", str(moved)]
            )
        return rows

    def _lap(self, engine, model, folder, *, copies=1, counts=False):
        job = {"model": model, "folder": folder, "size": SIZE, "copies": copies, "counts": counts}
        answer = self.workspace.run_lap(
            "training_lap", engine, self.cores, REQUIREMENTS.get(engine), time_limit=LONGEST_LAP, **job
        )
        progress(f"{engine} {model}: {answer}")
        if "cpu" in answer:
            answer["time"] = answer["cpu" if self.cores == 1 else "seconds"]
        elif engine == OURS:
            sys.exit("tokenloom failed or ran out of time.")
        return answer

    def _cell(self, answer, ours=None):
        if "time" not in answer:
            return f"over {LONGEST_LAP} s" if "stopped" in answer else "fails"
        ratio = "" if ours is None or answer is ours else f", {answer['time'] / ours['time']:.1f}×"
        return f"{figure(answer['time'])} s{ratio}, {answer['bytes'] / 1e6:,.0f} MB"

    def _corpus(self, name):
        source = self.workspace.corpus / f"{name}.jsonl.zst"
        if not source.exists():
            sys.exit(f"{source} does not exist. Say where the corpora are with --corpus.")

        def prepare(folder):
            with zstandard.open(source, "rt", encoding="utf-8") as lines:
                texts = [json.loads(line)["text"] for line in lines]
            _write(folder, [text for index, text in enumerate(texts) if index % 10], texts[::10])

        return self.workspace.cached("training", fingerprint(source), prepare)

    def _run(self, letters, megabytes):
        def prepare(folder):
            length = megabytes * 10**6 // len(letters[0].encode())
            _write(folder, ["".join(random.Random(0).choices(letters, k=length))], [])

        return self.workspace.cached("training", (letters, megabytes), prepare)


def _write(folder, texts, held_out):
    folder.mkdir()
    (folder / "texts.json").write_text(json.dumps([texts, held_out]))
    (folder / "training.txt").write_text("\n".join(texts), encoding="utf-8")


def _tables(rows):
    headers = {model: ["Corpus", OURS, *peers, "Held-out tokens"] for model, peers in PEERS.items()} | {
        "copies": ["Model", *(f"{copies}×" for copies in COPIES)],
        "runs": ["Text", "Model", *(f"{size} MB" for size in MEGABYTES), "Growth"],
        "extend": ["Text", "Tokens before", "After", "Texts that got longer", "Ids that moved"],
    }
    tables = {}
    for part, header in headers.items():
        found = [row for key in ("", *CORPORA) for row in rows.get(f"{part} {key}", ())]
        missing = [corpus for corpus in CORPORA if part in PEERS and f"{part} {corpus}" not in rows]
        note = f"\n\nNot measured: {', '.join(missing)}." if missing else ""
        tables[part] = table(header, found) + note if found else "Not measured."
    return tables


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parts = parser.add_argument("--parts", **some_of([*PEERS, "copies", "runs", "extend"])).default
    parser.add_argument("--corpora", **some_of(CORPORA))
    parser.add_argument("--cores", type=int, default=1, help="with more than one, time is wall-clock time")
    parser.add_argument("--resume", action="store_true", help="measure only the rows that the cache lacks")
    parser.add_argument("--partial", action="store_true", help="write the page even if it lacks rows")
    add_location_options(parser)
    options = parser.parse_args()
    benchmark = Benchmark(options)
    store = benchmark.workspace.cache / f"training-rows-{options.cores}"
    store.mkdir(exist_ok=True)
    for part in options.parts:
        for corpus in options.corpora if part in PEERS else [""]:
            path = store / f"{part} {corpus}.json"
            if not (options.resume and path.exists()):
                measured = benchmark.race(part, corpus) if corpus else getattr(benchmark, part)()
                path.write_text(json.dumps(measured))
    rows = {path.stem: json.loads(path.read_bytes()) for path in store.glob("*.json")}
    tables = _tables(rows)
    print(*(tables[part] for part in options.parts), sep="\n\n")
    is_complete = len(rows) == sum(len(CORPORA) if part in PEERS else 1 for part in parts)
    if options.cores == 1 and (is_complete or options.partial):
        peers = ", ".join(requirement.replace("==", " ") for requirement in REQUIREMENTS.values())
        page = _PAGE.format(machine=machine(), size=SIZE, new_tokens=NEW_TOKENS, peers=peers, **tables)
        (DOCS / "training-speed.md").write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
