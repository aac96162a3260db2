"""Time and memory as input grows. A full run writes results/growth; a partial one only prints."""

import argparse
import sys

from benchmarks.engines import ORACLE, OURS
from benchmarks.growth_lap import CHECKPOINTS, RUNS, TRUNCATED_LENGTH
from benchmarks.tables import Table, figure, save
from benchmarks.workspace import Workspace, add_location_options, progress, some_of

MODELS = {
    "llama3": "byte-level BPE",
    "mistral": "SentencePiece-style BPE",
    "xlm-roberta": "Unigram",
    "bert-uncased": "WordPiece",
    "arabic-wordlevel": "WordLevel",
}
MEGABYTES = (1, 10, 100)
TRUNCATED_SIZES = {"20 kB": 20_000, "2 MB": 2_000_000}
LONGEST_LAP = 600


class Growth:
    def __init__(self, options):
        self.workspace, self.tokenizers = Workspace(options), options.tokenizers
        self.run_names, self.sizes = options.texts, [int(size) for size in options.megabytes]
        self.faults = 0

    def runs(self):
        lines = []
        for name in self.tokenizers:
            for run in self.run_names:
                ours = [self._lap(OURS, name, "long_run", run=run, megabytes=size) for size in self.sizes]
                oracle = self._lap(ORACLE, name, "long_run", run=run, megabytes=self.sizes[0])
                self._check(ours[0], oracle)
                cells = [*map(_time_and_memory, ours), self._growth(ours), _time_and_memory(oracle)]
                lines.append([f"{name} ({MODELS[name]})", run, *cells])
        sizes = [f"{size} MB" for size in self.sizes]
        return Table(["Tokenizer", "Text", *sizes, "Growth", f"0.23.3, {sizes[0]}"], lines)

    def truncation(self):
        lines = []
        for name in self.tokenizers:
            for corpus in ("english", "cjk"):
                texts = self.workspace.texts(corpus, "documents", 4.0).path
                ours, oracle = (
                    [
                        self._lap(engine, name, "truncation", texts=texts, size=size)
                        for size in TRUNCATED_SIZES.values()
                    ]
                    for engine in (OURS, ORACLE)
                )
                for pair in zip(ours, oracle, strict=True):
                    self._check(*pair)
                cells = [_failure(answer) or figure(answer["cost"] * 1e6) for answer in (*ours, *oracle)]
                lines.append([name, corpus, *cells])
        return Table(
            ["Tokenizer", "Text", *TRUNCATED_SIZES, *(f"0.23.3, {size}" for size in TRUNCATED_SIZES)], lines
        )

    def calls(self):
        lines = []
        for name in self.tokenizers:
            answer = self._lap(OURS, name, "many_calls")
            cells = [f"{size / 1e6:.1f}" for size in answer.get("cost", ())]
            lines.append([name, *(cells or [_failure(answer)] * len(CHECKPOINTS))])
        return Table(["Tokenizer", *(f"{calls:,} calls" for calls in CHECKPOINTS)], lines)

    def _lap(self, engine, name, task, **job):
        path = self.workspace.tokenizer(name)
        answer = self.workspace.run_lap(
            "growth_lap", engine, 1, task=task, tokenizer=path, time_limit=LONGEST_LAP, **job
        )
        if engine == OURS:
            job.pop("texts", None)
            progress(f"{name} {task} {job}: {answer.get('cost', answer)}")
            self.faults += "cost" not in answer
        return answer

    def _check(self, ours, oracle):
        if "cost" in ours and "cost" in oracle and ours["checksums"] != oracle["checksums"]:
            ours["wrong"] = True
            self.faults += 1

    def _growth(self, answers):
        if len(answers) < 2 or any(map(_failure, answers[-2:])):
            return ""
        before, last = (
            a["cost"]["seconds"] / size for a, size in zip(answers[-2:], self.sizes[-2:], strict=True)
        )
        return f"{last / before:.2f}"


def _failure(answer):
    words = {"wrong": "wrong ids", "refusal": "fails", "stopped": f"over {LONGEST_LAP} s"}
    return next((word for key, word in words.items() if key in answer), "")


def _time_and_memory(answer):
    return (
        _failure(answer)
        or f"{figure(answer['cost']['seconds'] * 1e3)} ms, {answer['cost']['bytes'] / 1e6:,.0f} MB"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    subset = [
        parser.add_argument("--parts", **some_of(["runs", "truncation", "calls"])),
        parser.add_argument("--tokenizers", **some_of(MODELS)),
        parser.add_argument("--texts", **some_of(RUNS)),
        parser.add_argument("--megabytes", **some_of([str(size) for size in MEGABYTES])),
    ]
    add_location_options(parser)
    options = parser.parse_args()
    growth = Growth(options)
    tables = {part: getattr(growth, part)() for part in options.parts}
    print(*tables.values(), sep="\n\n")
    if all(getattr(options, option.dest) == option.default for option in subset):
        save("growth", tables, f"truncation.csv: µs to get {TRUNCATED_LENGTH} tokens. calls.csv: MB gained.")
    if growth.faults:
        sys.exit("tokenloom was wrong, failed or ran out of time.")


if __name__ == "__main__":
    main()
