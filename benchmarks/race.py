"""Runs the contenders of one comparison in turn, lap after lap, and checks each lap against the oracle."""

import json
import os
import statistics
from dataclasses import dataclass, field, replace

from benchmarks.cases import Case, Comparison, Contender
from benchmarks.engines import ADAPTERS, ORACLE, OURS
from benchmarks.workspace import Texts, fingerprint, progress

STOP_FACTOR = 2.0
"""A peer is stopped once it has taken this many times as long as the best peer so far."""
KEEP_FACTOR = 1.4
"""A peer runs further laps if its first was within this factor of the best peer's."""
SECONDS_PER_PEER = 8
"""A peer runs no further lap of a comparison once its laps add up to this."""
LONGEST_LAP = 120
SAMPLE_MEGABYTES = 1.0

# The task that gives the oracle's answer, where it is not the task itself.
_ANSWERED_BY = dict.fromkeys(("load", "load_memory", "batch_memory", "batch_allowance"), "batch") | {
    "decode_arrays": "decode_lists"
}


@dataclass
class Outcome:
    contender: Contender
    texts: Texts
    costs: list[float] = field(default_factory=list)
    failure: str = ""
    """Why it does not count: it starts with `wrong`, `refused` or `stopped`."""
    time_limit: float | None = None
    """At which it was stopped."""

    @property
    def median(self):
        return statistics.median(self.costs)


@dataclass
class Result:
    comparison: Comparison
    ours: Outcome | None
    rivals: list[Outcome]

    @property
    def best_rival(self):
        return min(
            (rival for rival in self.rivals if not rival.failure), key=lambda r: r.median, default=None
        )

    @property
    def ratios(self):
        """The best rival's cost over ours: of the medians, the least and the most. None without both."""
        ours, best = self.ours, self.best_rival
        if not ours or ours.failure or not best:
            return None
        return best.median / ours.median, min(best.costs) / max(ours.costs), max(best.costs) / min(ours.costs)


def _fault(answer, expected):
    if "refusal" in answer:
        return "refused: " + " ".join(answer["refusal"].split())
    if answer["checksums"] == expected:
        return ""
    right = sum(a == b for a, b in zip(answer["checksums"], expected, strict=False))
    return f"wrong on {len(expected) - right:,} of {len(expected):,} texts"


class Race:
    def __init__(self, workspace, engines, laps, megabytes):
        self.workspace, self.engines, self.laps, self.megabytes = workspace, engines, laps, megabytes

    def run(self, comparison, resume):
        """A comparison is kept whole, so both sides of a ratio always come from one run."""
        entered = [c for c in (comparison.ours, *comparison.rivals) if c.engine in self.engines]
        outcomes = [Outcome(contender, self._texts(contender.case)) for contender in entered]
        ours = outcomes[0] if OURS in self.engines else None
        result = Result(comparison, ours, [outcome for outcome in outcomes if outcome is not ours])
        record = self.workspace.path_of("laps", (entered, self.laps, self.megabytes))
        if resume and record.exists():
            for outcome, kept in zip(outcomes, json.loads(record.read_bytes()), strict=True):
                outcome.costs, outcome.failure, outcome.time_limit = kept
            return result
        for lap in range(self.laps):
            for outcome in outcomes:
                if not outcome.failure and (lap == 0 or self._worth_another_lap(outcome, result)):
                    self._run_lap(outcome, self._time_limit(outcome, result))
        record.write_text(json.dumps([(each.costs, each.failure, each.time_limit) for each in outcomes]))
        return result

    def _worth_another_lap(self, outcome, result):
        if outcome.contender.case.task in ("load_memory", "batch_memory", "batch_allowance"):
            return False
        if outcome.contender.engine == OURS:
            return True
        close = min(outcome.costs) <= KEEP_FACTOR * result.best_rival.median
        return close and sum(outcome.costs) < SECONDS_PER_PEER

    def _time_limit(self, outcome, result):
        timed = [rival.median for rival in result.rivals if rival.costs and not rival.failure]
        if outcome.contender.engine == OURS or outcome.costs or not timed:
            return LONGEST_LAP
        return min(STOP_FACTOR * min(timed), LONGEST_LAP)

    def _run_lap(self, outcome, time_limit):
        engine, case = outcome.contender.engine, outcome.contender.case
        expected = self._expected(case)
        answer = self._spawn(engine, case, time_limit, self._inputs(case))
        if "stopped" in answer:
            outcome.failure = self._fault_on_sample(engine, case) or "stopped"
            outcome.time_limit = time_limit
        elif fault := _fault(answer, expected):
            outcome.failure = fault
        else:
            outcome.costs.append(answer["cost"])

    def _fault_on_sample(self, engine, case):
        """A peer too slow to finish may also be wrong. Its version is pinned, so the verdict is kept."""
        if engine in (OURS, ORACLE) or case.task != "batch":
            return ""
        sample = Case(case.tokenizer, case.corpus, megabytes=SAMPLE_MEGABYTES)
        inputs = self._inputs(sample)

        def judge(path):
            answer = self._spawn(engine, sample, LONGEST_LAP, inputs)
            path.write_text("" if "stopped" in answer else _fault(answer, self._expected(sample)))

        key = (ADAPTERS[engine].requirement, fingerprint(inputs["tokenizer"]), inputs["texts"].parent.name)
        return self.workspace.cached("verdict", key, judge).read_text()

    def _texts(self, case):
        sizes = [float(size) for size in (case.megabytes, self.megabytes) if size]
        return self.workspace.texts(case.corpus, case.shape, min(sizes, default=None))

    def _inputs(self, case):
        tokenizer = self.workspace.tokenizer(case.tokenizer)
        inputs = {"tokenizer": tokenizer, "texts": self._texts(case).path, "warm_up": None}
        if case.shape == "second half":
            inputs["warm_up"] = self._texts(replace(case, shape="first half")).path
        if case.task.startswith("decode"):
            inputs["ids"] = self.workspace.cached(
                "ids",
                (fingerprint(tokenizer), inputs["texts"].parent.name),
                lambda path: self._ask_oracle(replace(case, task="save_ids"), inputs | {"ids": path}),
            )
        return inputs

    def _expected(self, case):
        case = replace(case, task=_ANSWERED_BY.get(case.task, case.task))
        inputs = self._inputs(case) | {"warm_up": None}
        key = (fingerprint(inputs["tokenizer"]), inputs["texts"].parent.name, case.task)
        path = self.workspace.cached(
            "answer", key, lambda path: path.write_text(json.dumps(self._ask_oracle(case, inputs)))
        )
        return json.loads(path.read_text())

    def _ask_oracle(self, case, inputs):
        progress(f"asking the oracle: {case.tokenizer}, {case.corpus}, {case.task}")
        answer = self._spawn(ORACLE, replace(case, cores=len(os.sched_getaffinity(0))), 0, inputs)
        if "checksums" not in answer:
            raise RuntimeError(f"The oracle gave no answer for {case}: {answer}")
        return answer["checksums"]

    def _spawn(self, engine, case, time_limit, inputs):
        return self.workspace.run_lap(
            "lap", engine, case.cores, task=case.task, time_limit=time_limit, **inputs
        )
