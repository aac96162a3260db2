"""Trains vocabularies beside other trainers, and writes results/training.

A run replaces the rows that it measures. They are written once the cache has them all, or with --partial.
"""

import argparse
import json
import random
import sys

import zstandard

import tokenloom
from benchmarks.engines import OURS
from benchmarks.tables import Table, figure, save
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
        tables[part] = Table(header, found)
    return tables


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parts = parser.add_argument("--parts", **some_of([*PEERS, "copies", "runs", "extend"])).default
    parser.add_argument("--corpora", **some_of(CORPORA))
    parser.add_argument("--cores", type=int, default=1, help="with more than one, time is wall-clock time")
    parser.add_argument("--resume", action="store_true", help="measure only the rows that the cache lacks")
    parser.add_argument("--partial", action="store_true", help="write the results even if they lack rows")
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
        save("training", tables, f"Peers: {peers}.\nEntries: {SIZE:,}. New tokens: {NEW_TOKENS:,}.")


if __name__ == "__main__":
    main()
