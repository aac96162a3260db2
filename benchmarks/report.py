"""The results of the speed benchmark as tables and as the manual's page."""

import collections
import html

from benchmarks import race
from benchmarks.engines import ADAPTERS, PEERS
from benchmarks.pages import figure, machine, table

_PAGE = """\
# Performance

`python -m benchmarks.speed` writes this page. [Growth](growth.md) has time and memory on long and unusual texts.

![Throughput of tokenloom and of the fastest peer with right ids](performance.svg)

## Results

A ratio is the rival's median cost over tokenloom's, so above 1 tokenloom is ahead. The spread runs from our worst
lap against the rival's best to our best against its worst. The aim is the least ratio that the project accepts.

{summary}

## Losses and missed aims

{losses}

## Every peer

A peer with `<` or `>` was stopped once it had taken {stop:g} times as long as the best one before it. In the rows
that encode batches, its ids were then checked on {sample:g} MB of the corpus.

{peers}

## Peers that were wrong or refused

{failures}

## Method

- **Machine**: {machine}.
- **Peers**, each in its own environment: {versions}.
- **A lap** is a fresh process, pinned with `taskset` to one core unless the row says two. It loads the file, encodes
  one short text, then makes one timed pass over fresh `str` documents that it has not seen, through the engine's
  fastest batch call and without template tokens. `benchmarks/engines.py` has the calls.
- **Every lap's ids are checked** against tokenizers 0.23.3, text by text. A peer that is wrong does not count.
- **Engines take turns** for {laps} laps. After the first, only peers within {keep:g} times the best go on, and none
  for more than {budget} s in all, so a slow rival has fewer laps. Memory is measured once.
- **Text** is the whole corpus: {corpora}. MB are 10⁶ bytes of UTF-8. Decoding takes evenly spread documents of 10 MB and
  offsets 4 MB. The warm row encodes every other document first, and times the rest. Short calls take about 50,000
  different snippets.
- **Load** starts after the import, with the file in the page cache. **Memory** is the growth of the resident set.

## Running it

It needs Linux, the `test` extra, tokenizers (`--zoo`, as `NAME/tokenizer.json`) and corpora (`--corpus`, as
`NAME.jsonl.zst`). The first run also installs the peers and stores the oracle's answers under `--cache`. A run with
any of `--rows`, `--tokenizers`, `--corpora`, `--engines`, `--megabytes` or `--laps` prints its tables and leaves this page alone.
`--resume` measures only the comparisons that no earlier run has finished.
"""


def amount(outcome, unit):
    cost = outcome.time_limit if outcome.failure else outcome.median
    match unit:
        case "MB/s":
            return outcome.texts.size / 1e6 / cost
        case "µs":
            return cost * 1e6 / outcome.texts.count
        case "ms":
            return cost * 1e3
    return cost / 1e6


def label(result):
    case = result.comparison.ours.case
    if case.task == "import_time":
        return ""
    return (
        case.tokenizer
        if case.task in ("load", "load_memory", "command")
        else f"{case.tokenizer}, {case.corpus}"
    )


def _cell(outcome, unit):
    if outcome is None:
        return ""
    if outcome.failure == "stopped":
        return f"{'<' if unit == 'MB/s' else '>'} {figure(amount(outcome, unit))}"
    return outcome.failure.split()[0].rstrip(":") if outcome.failure else figure(amount(outcome, unit))


def _missed(row, result):
    return result.ratios is None or result.ratios[0] < (row.floor or 1)


def _summary_line(row, result):
    best, ratios = result.best_rival, result.ratios
    return [
        row.title,
        label(result),
        row.unit,
        _cell(result.ours, row.unit),
        f"{_cell(best, row.unit)} {best.contender.name}" if best else "none",
        f"{ratios[0]:.2f}" if ratios else "",
        f"{ratios[1]:.2f} to {ratios[2]:.2f}" if ratios else "",
        f"{row.floor:.2g}{' missed' if ratios and _missed(row, result) else ''}" if row.floor else "",
    ]


def summary(results):
    header = ["Row", "Case", "Unit", "tokenloom", "Best rival", "Ratio", "Spread", "Aim"]
    return table(header, [_summary_line(row, result) for row, result in results])


def every_peer(results):
    names = [name for name in PEERS if any(r.contender.name == name for _, x in results for r in x.rivals)]
    lines = []
    for row, result in results:
        by_name = {rival.contender.name: rival for rival in result.rivals}
        if len(by_name) > 1:
            lines.append(
                [row.key, label(result), row.unit, *(_cell(by_name.get(n), row.unit) for n in names)]
            )
    return table(["Row", "Case", "Unit", *names], lines) if lines else ""


def failures(results):
    cases = collections.defaultdict(dict)
    for row, result in results:
        for outcome in filter(None, (result.ours, *result.rivals)):
            if outcome.failure.startswith("wrong"):
                cases[outcome.contender.name, "wrong"][
                    f"{label(result)} ({row.key}): {outcome.failure[9:]}"
                ] = None
            elif outcome.failure.startswith("refused"):
                reason = html.escape(outcome.failure[:90], quote=False).replace("|", r"\|").replace("`", "'")
                cases[outcome.contender.name, reason][outcome.contender.case.tokenizer] = None
    lines = [f"- **{name}**, {reason}: {'; '.join(where)}" for (name, reason), where in sorted(cases.items())]
    return "\n".join(lines) or "None."


def page(results, laps):
    losses = [
        f"- {row.title}: {label(result)}".rstrip(": ") for row, result in results if _missed(row, result)
    ]
    corpora = {}
    for _, result in results:
        corpus = result.comparison.ours.case.corpus
        corpora[corpus] = max(corpora.get(corpus, 0), result.ours.texts.size)
    return _PAGE.format(
        summary=summary(results),
        losses="\n".join(losses) or "None.",
        peers=every_peer(results),
        failures=failures(results),
        machine=machine(),
        versions=", ".join(ADAPTERS[name].requirement.replace("==", " ") for name in PEERS),
        corpora=", ".join(f"{name} {size / 1e6:.0f} MB" for name, size in corpora.items()),
        laps=laps,
        stop=race.STOP_FACTOR,
        sample=race.SAMPLE_MEGABYTES,
        keep=race.KEEP_FACTOR,
        budget=race.SECONDS_PER_PEER,
    )
