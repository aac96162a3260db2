"""How a tokenizer treats the user's own text."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tokenloom.checking.context import LoadedContext
from tokenloom.checking.finding import Diagnostic, Severity
from tokenloom.checking.runner import Runner
from tokenloom.data import Document, in_batches
from tokenloom.errors import TokenloomError
from tokenloom.pickling import stored
from tokenloom.wording import counted

Corpus = Iterable[str] | Iterable[Document]

CODES = ("corpus-refused", "corpus-dropped", "corpus-unknown", "corpus-changed")

_LONGEST_EXAMPLE = 40


class _Share(NamedTuple):
    part: int
    whole: int
    noun: str

    def __str__(self) -> str:
        percent = 100 * self.part / max(self.whole, 1)
        spelled = f"{percent:.2f}" if percent >= 0.01 else "under 0.01"
        return f"{self.part:,} of {counted(self.whole, self.noun)} ({spelled}%)"


@stored
@dataclass
class Tally:
    """Counts over a corpus."""

    texts: int = 0
    characters: int = 0
    bytes: int = 0
    tokens: int = 0
    """Without the post-processor's."""
    dropped_characters: int = 0
    unknown_tokens: int = 0
    refused_texts: int = 0
    changed_texts: int = 0
    """Those that decode to something else."""


@dataclass
class Measurement:
    """Encodes a corpus batch by batch, and keeps the counts."""

    runner: Runner
    with_round_trip: bool = True
    tally: Tally = field(default_factory=Tally)
    firsts: dict[str, Document] = field(default_factory=dict)
    """The first document with each kind of harm."""

    def add(self, documents: list[Document]) -> list[list[int] | None]:
        """Gives each one's ids, or None if it cannot be encoded."""
        runner, tally = self.runner, self.tally
        texts = [document.text for document in documents]
        rows, dropped = runner.run_many(texts)
        tally.texts += len(texts)
        tally.characters += sum(map(len, texts))
        tally.bytes += sum(len(text.encode(errors="surrogatepass")) for text in texts)
        tally.dropped_characters += dropped
        if dropped and "dropped" not in self.firsts:
            self.firsts["dropped"] = next(d for d in documents if runner.run(d.text).dropped)
        unknown = runner.unknown_id
        spelled = None if unknown is None else runner.program.added.contents.get(unknown)
        for document, ids in zip(documents, rows, strict=True):
            if ids is None:
                tally.refused_texts += 1
                self.firsts.setdefault("refused", document)
                continue
            tally.tokens += len(ids)
            if unknown is not None and (count := ids.count(unknown)):
                count -= min(count, document.text.count(spelled)) if spelled else 0
                tally.unknown_tokens += count
                if count:
                    self.firsts.setdefault("unknown", document)
            if self.with_round_trip and runner.decode(ids) != document.text:
                tally.changed_texts += 1
                self.firsts.setdefault("changed", document)
        return rows


def batches(corpus: Corpus) -> Iterator[list[Document]]:
    if isinstance(corpus, str | bytes) or not isinstance(corpus, Iterable):
        raise TokenloomError(f"corpus must be an iterable of texts, such as a list, not {corpus!r:.60}.")
    return in_batches(_document(index, item) for index, item in enumerate(corpus))


def diagnostics(context: LoadedContext, measurement: Measurement) -> Iterator[Diagnostic]:
    runner, tally, firsts = context.runner, measurement.tally, measurement.firsts

    def diagnostic(
        kind: str, severity: Severity, share: _Share, claim: str, advice: str, shows: Callable[[str], bool]
    ) -> Diagnostic:
        return Diagnostic(
            f"corpus-{kind}",
            severity,
            context.at("$" if kind == "changed" else "$.model.vocab"),
            f"{claim} {share}, first in {firsts[kind].place}.",
            advice,
            runner.show(shrink_example(firsts[kind].text, shows)),
            amount=(share.part, share.whole),
        )

    other = "Add the missing tokens, or use a tokenizer that was trained on such text."
    if tally.refused_texts:
        share, claim = _Share(tally.refused_texts, tally.texts, "text"), "Encoding fails for"
        yield diagnostic("refused", "error", share, claim, other, lambda text: runner.run(text).ids is None)
    if tally.dropped_characters:
        whole = (tally.bytes, "byte") if runner.is_byte_level else (tally.characters, "character")
        share, claim = _Share(tally.dropped_characters, *whole), "The vocabulary drops"
        yield diagnostic("dropped", "error", share, claim, other, lambda text: runner.run(text).dropped > 0)
    if tally.unknown_tokens:
        share, claim = _Share(tally.unknown_tokens, tally.tokens, "token"), "The unknown token makes up"
        yield diagnostic(
            "unknown", "warning", share, claim, other, lambda t: runner.unknown_id in runner.ids(t)
        )
    if tally.changed_texts:
        share, claim = _Share(tally.changed_texts, tally.texts, "text"), "A round trip changes"
        advice = "Nothing, if the model is meant to normalize text. To keep the original, use offsets."
        yield diagnostic("changed", "note", share, claim, advice, lambda t: runner.decode(runner.ids(t)) != t)


def _document(index: int, item: object) -> Document:
    if isinstance(item, Document):
        return item
    if not isinstance(item, str):
        raise TokenloomError(f"Text {index} of the corpus is {item!r:.60}, not a str.")
    return Document(item, f"text {index}")


def shrink_example(text: str, shows: Callable[[str], bool]) -> str:
    """Overlapping parts keep a match that lies across the middle."""
    while len(text) > 1:
        half, quarter = (len(text) + 1) // 2, len(text) // 4
        parts = [text[:half], text[half:], text[quarter : quarter + half]]
        if len(text) <= _LONGEST_EXAMPLE:
            parts += [text[1:], text[:-1]]
        smaller = next(filter(shows, filter(None, parts)), None)
        if smaller is None:
            break
        text = smaller
    return text
