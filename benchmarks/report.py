"""The results of the speed benchmark as tables."""

import collections

from benchmarks import race
from benchmarks.engines import ADAPTERS, PEERS
from benchmarks.tables import Table, figure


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
        str(len(result.ours.costs)),
    ]


def summary(results):
    header = ["Row", "Case", "Unit", "tokenloom", "Best rival", "Ratio", "Range", "Laps"]
    return Table(header, [_summary_line(row, result) for row, result in results])


def every_peer(results):
    names = [name for name in PEERS if any(r.contender.name == name for _, x in results for r in x.heat)]
    lines = []
    for row, result in results:
        by_name = {rival.contender.name: rival for rival in result.heat}
        if len(by_name) > 1:
            lines.append(
                [row.key, label(result), row.unit, *(_cell(by_name.get(n), row.unit) for n in names)]
            )
    return Table(["Row", "Case", "Unit", *names], lines)


def failures(results):
    cases = collections.defaultdict(dict)
    for row, result in results:
        for outcome in (result.ours, *result.rivals, *result.heat):
            if outcome.failure.startswith("wrong"):
                cases[outcome.contender.name, "wrong"][
                    f"{label(result)} ({row.key}): {outcome.failure[9:]}"
                ] = None
            elif outcome.failure.startswith("refused"):
                reason = outcome.failure[:90]
                cases[outcome.contender.name, reason][outcome.contender.case.tokenizer] = None
    lines = [[name, reason, "; ".join(where)] for (name, reason), where in sorted(cases.items())]
    return Table(["Peer", "Failure", "Cases"], lines)


def conditions(options):
    versions = ", ".join(ADAPTERS[name].requirement.replace("==", " ") for name in options.engines)
    return (
        f"Peers: {versions}.\n"
        f"peers.csv is one heat, on at most {race.HEAT_MEGABYTES} MB. A peer with < or > was stopped at "
        f"{race.STOP_FACTOR:g} times the best before it, and its ids were not checked.\n"
        f"The best peer, and the second if within {race.KEEP_FACTOR:g} times, took turns with tokenloom for "
        f"{options.laps} laps, or fewer where those took over {options.seconds:g} s.\n"
        f"A batch's ids are held against tokenloom's in full. The oracle judges {race.SAMPLE_MEGABYTES} MB "
        "of it, and texts on which they differ."
    )
