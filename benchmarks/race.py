"""One comparison: a heat picks the fastest peers, which then take turns with tokenloom, lap after lap."""

import json
import os
import statistics
import time
from dataclasses import dataclass, field, replace

from benchmarks.cases import Comparison, Contender
from benchmarks.engines import ADAPTERS, ORACLE, OURS
from benchmarks.workspace import Texts, fingerprint, progress

STOP_FACTOR = 2.0
"""In the heat, a peer is stopped once it has taken this many times as long as the best so far."""
KEEP_FACTOR = 1.3
"""The second peer of the heat runs the laps too if it was within this factor of the first."""
HEAT_MEGABYTES = 50
SAMPLE_MEGABYTES = 1
"""The oracle is too slow for whole corpora. It judges so much of a batch, and where engines disagree."""
MOST_DISPUTES = 20
LONGEST_LAP = 120

# The task that gives the oracle's answer, where it is not the task itself.
_ANSWERED_BY = dict.fromkeys(("load", "load_memory", "batch_memory", "batch_allowance"), "batch") | {
    "decode_arrays": "decode_lists"
}
_NOT_TIMED = ("load_memory", "batch_memory")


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
    ours: Outcome
    rivals: list[Outcome]
    """Those that ran the laps."""
    heat: list[Outcome]

    @property
    def best_rival(self):
        right = [rival for rival in self.rivals if not rival.failure and not self.ours.failure]
        return min(right, key=lambda rival: statistics.median(self._paired(rival)), default=None)

    @property
    def ratios(self):
        """The best rival's cost over ours in the same lap: the median, the least and the most."""
        ratios = self.best_rival and self._paired(self.best_rival)
        return ratios and (statistics.median(ratios), min(ratios), max(ratios))

    def _paired(self, rival):
        return [theirs / ours for theirs, ours in zip(rival.costs, self.ours.costs, strict=True)]


class Race:
    def __init__(self, workspace, options):
        self.workspace, self.options = workspace, options
        self.our_answers = {}

    def run(self, comparison):
        """Laps are kept or run together, so both sides of a ratio always come from one run."""
        options = self.options
        rivals, heat = [rival for rival in comparison.rivals if rival.engine in (OURS, *options.engines)], []
        if len(rivals) > 1:
            entered = [replace(rival, case=_heat_case(rival.case)) for rival in rivals]
            heat = self._kept("heat", entered, not options.new_heats, self._run_heat)
            times = {each.contender.name: each.median for each in heat if not each.failure}
            rivals = sorted((rival for rival in rivals if rival.name in times), key=lambda r: times[r.name])
            rivals = [rival for rival in rivals[:2] if times[rival.name] <= KEEP_FACTOR * min(times.values())]
        kind = f"laps-{options.laps}-{options.seconds:g}"
        ours, *others = self._kept(kind, [comparison.ours, *rivals], options.resume, self._run_laps)
        return Result(comparison, ours, others, heat)

    def _kept(self, kind, contenders, may_be_old, run):
        outcomes = [Outcome(contender, self._texts(contender.case)) for contender in contenders]
        pins = [getattr(ADAPTERS[contender.engine], "requirement", None) for contender in contenders]
        record = self.workspace.path_of(kind, (contenders, pins, self.options.megabytes))
        if may_be_old and record.exists():
            for outcome, kept in zip(outcomes, json.loads(record.read_bytes()), strict=True):
                outcome.costs, outcome.failure, outcome.time_limit = kept
        else:
            run(outcomes)
            record.write_text(json.dumps([(each.costs, each.failure, each.time_limit) for each in outcomes]))
        return outcomes

    def _run_heat(self, outcomes):
        # Not timed: the peers' ids are held against these.
        first = outcomes[0]
        self._run_lap(Outcome(replace(first.contender, engine=OURS), first.texts), LONGEST_LAP)
        for outcome in outcomes:
            times = [each.median for each in outcomes if each.costs]
            self._run_lap(outcome, min(LONGEST_LAP, STOP_FACTOR * min(times, default=LONGEST_LAP)))

    def _run_laps(self, outcomes):
        spent = 0
        for lap in range(1 if outcomes[0].contender.case.task in _NOT_TIMED else self.options.laps):
            if spent > self.options.seconds * (3 if lap < 3 else 1):
                break
            spent += sum(self._run_lap(outcome, LONGEST_LAP) for outcome in outcomes if not outcome.failure)

    def _run_lap(self, outcome, time_limit):
        """Returns how long its process took."""
        engine, case = outcome.contender.engine, outcome.contender.case
        inputs, start = self._inputs(case), time.monotonic()
        answer = self._spawn(engine, case, time_limit, inputs)
        seconds = time.monotonic() - start
        if "stopped" in answer:
            outcome.failure, outcome.time_limit = "stopped", time_limit
        elif "refusal" in answer:
            outcome.failure = "refused: " + " ".join(answer["refusal"].split())
        elif fault := self._fault(engine, case, answer["checksums"]):
            outcome.failure = fault
        else:
            outcome.costs.append(answer["cost"])
        return seconds

    def _fault(self, engine, case, found):
        if case.task != "batch":
            expected = self._expected(case, None)
            wrong = sum(a != b for a, b in zip(found, expected, strict=False)) + abs(
                len(found) - len(expected)
            )
            return f"wrong on {wrong:,} of {len(expected):,} texts" if wrong else ""
        texts = self._texts(case)
        if len(found) != texts.count:
            return f"wrong on the number of texts, {len(found):,}"
        ours = (
            self.our_answers.setdefault(case, found) if engine == OURS else self.our_answers.get(case, found)
        )
        disputed = [index for index in range(texts.count) if found[index] != ours[index]]
        sample = list(range(0, texts.count, 1 + int(texts.size / SAMPLE_MEGABYTES / 1e6)))
        for asked in filter(None, (disputed[:MOST_DISPUTES], sample)):
            expected = self._expected(case, asked)
            if [found[index] for index in asked] != expected:
                return f"wrong on {len(disputed) or 'some'} of {texts.count:,} texts"
            if [ours[index] for index in asked] != expected:
                raise SystemExit(f"tokenloom was wrong on {case}.")
        return ""

    def _texts(self, case):
        sizes = [float(size) for size in (case.megabytes, self.options.megabytes) if size]
        return self.workspace.texts(case.corpus, case.shape, min(sizes, default=None))

    def _inputs(self, case):
        tokenizer = self.workspace.tokenizer(case.tokenizer)
        inputs = {"tokenizer": tokenizer, "texts": self._texts(case).path, "warm_up": None, "only": None}
        if case.shape == "second half":
            inputs["warm_up"] = self._texts(replace(case, shape="first half")).path
        if case.task.startswith("decode"):
            inputs["ids"] = self.workspace.cached(
                "ids",
                (fingerprint(tokenizer), inputs["texts"].parent.name),
                lambda path: self._ask_oracle(replace(case, task="save_ids"), inputs | {"ids": path}),
            )
        return inputs

    def _expected(self, case, only):
        case = replace(case, task=_ANSWERED_BY.get(case.task, case.task))
        inputs = self._inputs(case) | {"warm_up": None, "only": only}
        key = (fingerprint(inputs["tokenizer"]), inputs["texts"].parent.name, case.task, only)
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


def _heat_case(case):
    return replace(case, megabytes=case.megabytes and min(case.megabytes, HEAT_MEGABYTES))
