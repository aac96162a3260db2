"""Proves where a text can be cut without changing its ids.

The proof goes backwards. It starts from the rules that hold for the model alone, and each step turns the
rules for its output into rules for its input. A step that it knows nothing of leaves no rule.
"""

from collections.abc import Iterable, Iterator, Sequence

from tokenloom import _kernel
from tokenloom.compiler import bitsets, steps, unicode_cuts
from tokenloom.compiler.bitsets import ANY
from tokenloom.compiler.cut_rules import Rule, both, simplified
from tokenloom.compiler.steps import Step
from tokenloom.patterns import Matcher, safe_cuts

# Asking the merges costs a pass over the plane for each character, so only these are asked about.
_WORD_BREAKS = " ▁\n,."
_MOST_RULES_KEPT = 64
# Merges that join more characters than alphabets have join all the common Han ones. Cuts beside the rare
# ones then only make more distinct fragments.
_MOST_JOINED_CHARS = 1024

_Sides = frozenset[tuple[bool, bool]]


def of_merges(bpe: _kernel.Bpe | _kernel.ScoredBpe) -> list[Rule]:
    rules = [Rule(bitsets.from_bytes(bpe.cuttable_before(ord(c))), 1 << ord(c)) for c in _WORD_BREAKS]
    if isinstance(bpe, _kernel.ScoredBpe):
        return rules
    never_left, never_right = map(bitsets.from_bytes, bpe.unjoined_chars())
    if (bitsets.BASIC & ~never_right).bit_count() > _MOST_JOINED_CHARS:
        return rules
    return [*rules, Rule(never_left, bitsets.BASIC), Rule(bitsets.BASIC, never_right)]


def through(earlier: Sequence[Step], later: Sequence[Step], rules: list[Rule]) -> list[Rule]:
    """From rules that hold for the `later` steps, those that hold with the `earlier` ones in front."""
    for index in reversed(range(len(earlier))):
        following = [*earlier[index + 1 :], *later]
        rules = simplified(_before_step(earlier[index], following, rules))[:_MOST_RULES_KEPT]
    return rules


def treats_start_apart(pipeline: Sequence[Step]) -> bool:
    """Whether a continuation can have other ids than a fresh text. Whatever a splitter passes on is fresh."""
    for step in pipeline:
        match step:
            case steps.Prefix() | steps.Strip(left=True):
                return True
            case steps.Split():
                return False
    return False


def needs_origins(pipeline: Sequence[Step]) -> bool:
    return any(isinstance(step, steps.Prefix) and step.only_at_text_start for step in pipeline)


def _before_step(step: Step, following: Sequence[Step], rules: list[Rule]) -> Iterable[Rule]:
    has_start = treats_start_apart(following)
    if isinstance(step, steps.Split):
        return _before_split(step, [] if has_start else rules)
    if not rules:
        return []
    match step:
        case steps.CharWise():
            return unicode_cuts.before_char_map(step.stage, rules, has_start)
        case steps.NormalForm():
            return unicode_cuts.before_normal_form(step, rules)
        case steps.Charsmap():
            # What it deletes at the start of a text hands its origin on, across splitters too.
            return unicode_cuts.before_charsmap(step.stage, rules, has_start or needs_origins(following))
        case steps.Replace():
            return _before_replace(step, rules)
        case steps.Strip():
            kept = ANY & ~bitsets.white_space()
            return [Rule(before & kept, after, then and then & kept) for before, after, then in rules]
        case steps.Added():
            return _before_added(step, rules, has_start)
        case steps.Prefix() | steps.Tracker():
            return rules
        case _:
            return []


def _safe_cuts(matcher: Matcher) -> Iterator[tuple[Rule, _Sides]]:
    """The cuts that leave the matches as they are, with which of the two neighbours may be inside one."""
    for before, after, then, sides in safe_cuts(matcher.automaton) if matcher.automaton else ():
        then_bitset = None if then is None else bitsets.of_charset(then)
        yield Rule(bitsets.of_charset(before), bitsets.of_charset(after), then_bitset), sides


def _before_split(split: steps.Split, rules: list[Rule]) -> Iterator[Rule]:
    def needs_no_later_rule(left_matched: bool, right_matched: bool) -> bool:
        if not (left_matched or right_matched):
            return split.invert and split.drops_delimiters
        return bool(split.cuts >> (2 * (left_matched != split.invert) + (right_matched != split.invert)) & 1)

    untouched = ANY & ~bitsets.of_charset(split.matcher.touched)
    # The character that a rule looks ahead to has to end up in the same piece.
    inside = [
        Rule(before, after) if then is None else Rule(before, after & untouched, then & untouched)
        for before, after, then in rules
    ]
    for cut, sides in _safe_cuts(split.matcher):
        if all(needs_no_later_rule(*side) for side in sides):
            yield cut
        else:
            yield from (both(cut, rule) for rule in inside)


def _before_replace(replace: steps.Replace, rules: list[Rule]) -> Iterator[Rule]:
    untouched = ANY & ~bitsets.of_charset(replace.matcher.touched)
    for cut, sides in _safe_cuts(replace.matcher):
        may_be_kept = (False, False) in sides
        for before, after, then in rules:
            yield both(cut, Rule(before & untouched, after & untouched, then and then & untouched))
            if then is None and replace.content and bitsets.has(after, replace.content[0]):
                yield both(cut, Rule(before & untouched, after if may_be_kept else ANY))


def _before_added(added: steps.Added, rules: list[Rule], has_start: bool) -> Iterator[Rule]:
    contents = [token.content for token in added.tokens]
    if not all(contents):
        return
    not_last = bitsets.of_chars({char for content in contents for char in content[:-1]})
    not_first = bitsets.of_chars({char for content in contents for char in content[1:]})
    first = bitsets.of_chars(content[0] for content in contents)
    strips = any(token.lstrip or token.rstrip for token in added.tokens)
    has_words = any(token.single_word for token in added.tokens)
    swallowed = bitsets.white_space() if strips else 0
    # After a token a fresh segment starts, it may strip what follows, and it may depend on its neighbours.
    last = bitsets.of_chars(content[-1] for content in contents)
    may_end = bitsets.BASIC & ~swallowed & ~last if has_start or strips or has_words else ANY
    for before, after, then in rules:
        before &= may_end
        after &= bitsets.BASIC & ~first if has_words else bitsets.BASIC
        then = then and then & bitsets.BASIC & ~first & ~swallowed
        # No token may hold the two characters side by side.
        yield Rule(before & bitsets.BASIC & ~not_last, after, then)
        yield Rule(before, after & ~not_first, then)
