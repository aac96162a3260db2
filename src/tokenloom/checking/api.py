"""Runs every rule on a source."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from tokenloom.checking import corpus, lenient_load
from tokenloom.checking.context import Context, LoadedContext
from tokenloom.checking.corpus import Corpus, Measurement, Tally
from tokenloom.checking.finding import SEVERITIES, Diagnostic, Finding
from tokenloom.checking.registry import RULES, parse_codes, without_symptoms
from tokenloom.formats.folders import LocalFolder
from tokenloom.formats.loader import Source
from tokenloom.pickling import exported
from tokenloom.tokenizer import Tokenizer


@dataclass
class Report:
    """All that the rules found, with the fixes that `repair` can make."""

    context: Context | None
    diagnostics: list[Diagnostic]
    """In the order in which they should be fixed."""
    is_whole: bool
    """Nothing was left out in loading, so writing the context's Spec would lose nothing."""
    tally: Tally | None = None

    def findings(self, ignored: Iterable[str] = ()) -> list[Finding]:
        """The worst first."""
        kept = (diagnostic.finding() for diagnostic in self.diagnostics if diagnostic.code not in ignored)
        return sorted(kept, key=lambda finding: SEVERITIES.index(finding.severity))


@exported
def check(
    source: Source | Tokenizer,
    *,
    config: Source | None = None,
    revision: str | None = None,
    subfolder: Source | None = None,
    ignore: Iterable[str] = (),
    corpus: Iterable[str] | None = None,
) -> list[Finding]:
    """What is wrong with a tokenizer's file, folder or Hub name, or with a Tokenizer. The worst comes first.

    Args:
        source: Anything that `load` takes, or a Tokenizer.
        config: A config file or folder to use in the place of the source's own.
        revision: A branch, tag or commit on the Hub.
        subfolder: The folder inside the source that holds the tokenizer, as in a diffusion pipeline.
        ignore: Codes to leave out.
        corpus: Your own texts, to learn how much of them is dropped, unknown or changed by a round trip.

    Raises:
        LoadError: The source cannot be found or opened. A file that cannot be loaded is a finding.

    Examples:
        >>> [finding.code for finding in tokenloom.check("example") if finding.severity == "error"]
        []
    """
    ignored = parse_codes(ignore)
    return run_rules(source, config, revision, corpus, subfolder).findings(ignored)


def run_rules(
    source: Source | Tokenizer | LocalFolder,
    config: Source | None = None,
    revision: str | None = None,
    texts: Corpus | None = None,
    subfolder: Source | None = None,
) -> Report:
    """What `check` does, with the fixes and the corpus's counts kept."""
    batches = None if texts is None else corpus.batches(texts)
    context, found, is_whole = lenient_load.read(source, config, revision, subfolder)
    for rule in RULES:
        if isinstance(context, LoadedContext if rule.needs_vocabulary else Context):
            for diagnostic in rule.run(context):
                assert diagnostic.code in rule.codes, f"{diagnostic.code} is missing from its line of RULES"
                found.append(diagnostic)
    found = without_symptoms(found)
    if any(one.code == "bad-merge" and not one.fixes for one in found):
        # These fixes were worked out without the bad merges, and would lose them.
        found = [one if one.code in lenient_load.FIXABLE else replace(one, fixes=()) for one in found]
    if not isinstance(context, LoadedContext) or batches is None:
        return Report(context, found, is_whole)
    measurement = Measurement(context.runner)
    for batch in batches:
        measurement.add(batch)
    return Report(context, [*found, *corpus.diagnostics(context, measurement)], is_whole, measurement.tally)
