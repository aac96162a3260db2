"""Runs tokenloom beside its peers. A full run writes results/speed and the chart."""

import argparse
import sys
import time

from benchmarks import chart, report
from benchmarks.cases import ROWS
from benchmarks.engines import PEERS
from benchmarks.race import Race
from benchmarks.tables import save
from benchmarks.workspace import ROOT, Workspace, add_location_options, progress, some_of

LAPS = 7
SECONDS = 10


def _parse_options():
    cases = [comparison.ours.case for row in ROWS for comparison in row.comparisons]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    subset = [
        parser.add_argument("--rows", **some_of([row.key for row in ROWS])),
        parser.add_argument("--tokenizers", **some_of(sorted({case.tokenizer for case in cases}))),
        parser.add_argument("--corpora", **some_of(sorted({case.corpus for case in cases}))),
        parser.add_argument("--engines", **some_of(PEERS)),
        parser.add_argument("--megabytes", type=float, help="use no more than this of each corpus"),
    ]
    parser.add_argument("--laps", type=int, default=LAPS)
    parser.add_argument(
        "--seconds",
        type=float,
        default=SECONDS,
        help="start no fourth or later lap of a comparison after this time, and none after three times it",
    )
    parser.add_argument("--minutes", type=float, help="stop after this time, to go on with --resume")
    parser.add_argument("--new-heats", action="store_true", help="do not take the heats from the cache")
    parser.add_argument("--resume", action="store_true", help="take finished comparisons from the cache")
    parser.add_argument("--save", action="store_true", help="write the results of a part too")
    add_location_options(parser)
    options = parser.parse_args()
    if options.laps < 1:
        parser.error("--laps must be at least 1")
    options.full = all(getattr(options, option.dest) == option.default for option in subset)
    return options


def main():
    options = _parse_options()
    race = Race(Workspace(options), options)
    results, first_start = [], time.monotonic()
    for row in ROWS:
        for comparison in row.comparisons if row.key in options.rows else ():
            case = comparison.ours.case
            if case.tokenizer in options.tokenizers and case.corpus in options.corpora:
                start = time.monotonic()
                if options.minutes and start - first_start > 60 * options.minutes:
                    sys.exit(f"Stopped after {len(results)} comparisons. Go on with --resume.")
                results.append((row, result := race.run(comparison)))
                ratio = f"{result.ratios[0]:.2f}×" if result.ratios else "no ratio"
                progress(f"{row.key}: {report.label(result)}: {ratio} ({time.monotonic() - start:.0f} s)")
    tables = {
        "summary": report.summary(results),
        "peers": report.every_peer(results),
        "failures": report.failures(results),
    }
    print(*tables.values(), sep="\n\n")
    progress(f"{(time.monotonic() - first_start) / 60:.1f} minutes")
    if options.full or options.save:
        save("speed", tables, report.conditions(options))
        (ROOT / "docs/images/performance.svg").write_text(chart.draw(results), encoding="utf-8")
    if any(result.ours.failure for _, result in results):
        sys.exit("tokenloom was wrong, refused or ran out of time.")


if __name__ == "__main__":
    main()
