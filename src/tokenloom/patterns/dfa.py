"""The table of each of the three passes, made from the graph of steps. `automaton.py` says how they run."""

from collections.abc import Callable
from operator import itemgetter

from tokenloom.patterns.automaton import EMPTY_MATCH, MATCH_ENDS, MATCH_STARTS
from tokenloom.patterns.budget import Budget
from tokenloom.patterns.nfa import ACCEPT, AHEAD, BEHIND, ENTER, FORK, LEAVE, PEEK, TAKE, Graph, Nfa, Step
from tokenloom.spec.record import Record

# The outcome of matching from a step, at one position. Below _FAILS it is a failure that has already left
# that many atomic groups, and so rules out the other branches of the forks inside them.
_FAILS = 0
_ACCEPTS = 1
_GOES_ON = 2  # plus the entry at which it goes on

_STATE_COST = 40  # with the size of the budget, this keeps every count below 65536

Moves = list[list[tuple[int, int]]]
"""For each state and input, the next state and the output."""


class Tables(Record, frozen=True):
    behind: Moves
    ahead: list[list[int]]
    walk: Moves


class _Symbol(Record, frozen=True):
    sets: int
    look_behinds: int
    is_end: bool

    def passes(self, kind: int, detail: int) -> bool:
        facts = self.look_behinds if kind == BEHIND else self.sets
        return bool(facts >> detail & 1) if detail >= 0 else not facts >> ~detail & 1


def build_tables(nfa: Nfa, memberships: list[int], budget: Budget) -> Tables:
    behind, symbols = _behind(nfa.look_behinds, memberships, budget)
    ahead, futures = _ahead(nfa.graph, symbols, budget)
    return Tables(behind, ahead, _walk(futures, budget))


def _behind(graphs: list[Graph], memberships: list[int], budget: Budget) -> tuple[Moves, list[_Symbol]]:
    """A past holds, for each look-behind, the entries that a match begun earlier has reached."""
    pasts: list[tuple[frozenset[int], ...]] = [(frozenset(),) * len(graphs)]
    past_index = {pasts[0]: 0}
    symbols: dict[_Symbol, int] = {}
    rows = []
    for past in pasts:
        budget.spend(_STATE_COST + 3 * len(memberships))
        row = []
        for index, sets in enumerate([*memberships, 0]):
            symbol = _Symbol(sets, 0, index == len(memberships))
            following = []
            for bit, (graph, entries) in enumerate(zip(graphs, past, strict=True)):
                accepts, reached = _advance(graph, entries, symbol, budget)
                symbol = _Symbol(sets, symbol.look_behinds | accepts << bit, symbol.is_end)
                following.append(reached)
            target = past_index.setdefault(tuple(following), len(pasts))
            if target == len(pasts):
                pasts.append(tuple(following))
            row.append((target, symbols.setdefault(symbol, len(symbols))))
        rows.append(row)
    return rows, list(symbols)


def _advance(
    graph: Graph, entries: frozenset[int], symbol: _Symbol, budget: Budget
) -> tuple[bool, frozenset[int]]:
    """Follow every branch. Atomic groups have one length inside a look-behind, so they rule nothing out."""
    pending = [graph.entries[entry] for entry in (0, *entries)]
    seen = set()
    reached = set()
    accepts = False
    while pending:
        if (step := pending.pop()) in seen:
            continue
        seen.add(step)
        kind, first, second, detail = graph.steps[step]
        if kind == ACCEPT:
            accepts = True
        elif kind in (FORK, ENTER, LEAVE):
            pending += (first, second)
        elif symbol.passes(kind, detail):
            if kind == TAKE:
                reached.add(first)
            else:
                pending.append(first)
    budget.spend(10 + 3 * len(seen))
    return accepts, frozenset(reached)


class _Program(Record, frozen=True):
    """The steps that do not plainly fail on one symbol. Step 0 stands for those that do."""

    steps: list[Step]
    entries: list[int]
    inputs: Callable[[tuple[int, ...]], object]
    """Picks from the next position's outcomes those that the steps read."""
    known: dict[object, int]
    is_end: bool


def _specialise(graph: Graph, symbol: _Symbol) -> _Program:
    steps: list[Step] = []
    moved: list[int] = []
    for kind, first, second, detail in graph.steps:
        if kind == TAKE:
            kept = -(symbol.sets >> detail & 1)
        elif kind == FORK:
            first, second = moved[first], moved[second]
            kept = -1 if first and second else first or second
        elif kind in (PEEK, BEHIND):
            kept = moved[first] if symbol.passes(kind, detail) else 0
        elif kind == ACCEPT:
            kept = -1
        else:
            first, second = moved[first], moved[second]
            kept = -1 if first or kind == LEAVE else 0
        if kept < 0:
            steps.append((kind, first, second, detail))
        moved.append(len(steps) if kept < 0 else kept)
    read = [first for kind, first, _, _ in steps if kind == TAKE]
    inputs = itemgetter(*read) if read else len
    return _Program(steps, [moved[step] for step in graph.entries], inputs, {}, symbol.is_end)


def _run(program: _Program, later: tuple[int, ...]) -> tuple[int, ...]:
    """The outcome of each entry, from the outcomes one character later, and then whether this is the end."""
    outcomes = [_FAILS]
    for kind, first, second, detail in program.steps:
        if kind == TAKE:
            outcome = _GOES_ON + first if later[first] > 0 else later[first]
        elif kind == FORK:
            outcome = outcomes[first] or outcomes[second]
        elif kind == ACCEPT:
            outcome = _ACCEPTS
        elif kind == AHEAD:
            outcome = outcomes[first] if (outcomes[second] > 0) == (detail == 0) else _FAILS
        elif kind == ENTER:
            outcome = outcomes[first] + (outcomes[first] < 0)
        else:
            outcome = outcomes[first] - (outcomes[first] <= 0)
        outcomes.append(outcome)
    return (*map(outcomes.__getitem__, program.entries), program.is_end)


def _ahead(
    graph: Graph, symbols: list[_Symbol], budget: Budget
) -> tuple[list[list[int]], list[tuple[int, ...]]]:
    budget.spend(len(symbols) * (_STATE_COST + len(graph.steps)))
    programs = [_specialise(graph, symbol) for symbol in symbols]
    row_cost = sum(1 + len(program.steps) // 16 for program in programs)
    futures = [(_FAILS,) * (len(graph.entries) + 1)]
    future_index = {futures[0]: 0}
    known_rows: dict[tuple[int, ...], list[int]] = {}
    rows = []
    for future in futures:
        budget.spend(_STATE_COST + len(future) + len(programs))
        # Where a success goes on does not matter to the position before.
        later = tuple([_ACCEPTS if outcome > 0 else outcome for outcome in future])
        if later not in known_rows:
            budget.spend(row_cost)
            row = known_rows[later] = []
            for program in programs:
                inputs = program.inputs(later)
                if inputs not in program.known:
                    budget.spend(len(program.steps) + len(future) // 4)
                    earlier = _run(program, later)
                    program.known[inputs] = future_index.setdefault(earlier, len(futures))
                    if program.known[inputs] == len(futures):
                        futures.append(earlier)
                row.append(program.known[inputs])
        rows.append(known_rows[later])
    return rows, futures


def _walk(futures: list[tuple[int, ...]], budget: Budget) -> Moves:
    """State 0 is the start of the text, state 1 is between matches, and the others are entries."""
    entries: list[int] = []
    state_of: dict[int, int] = {}

    def state(outcome: int) -> int:
        if outcome not in state_of:
            state_of[outcome] = 2 + len(entries)
            entries.append(outcome - _GOES_ON)
        return state_of[outcome]

    search = [
        (state(start), MATCH_STARTS) if start >= _GOES_ON else (1, EMPTY_MATCH * (start == _ACCEPTS))
        for start, *_ in futures
    ]
    # The empty text has no match, and an empty match does not count where another match has just ended.
    rows = [[(1, 0) if future[-1] else move for future, move in zip(futures, search, strict=True)], search]
    restart = [(target, MATCH_ENDS | events & MATCH_STARTS) for target, events in search]
    for entry in entries:
        budget.spend(_STATE_COST + len(futures))
        # The walk never stands at an entry that fails, so those entries may say what the accepting ones say.
        rows.append(
            [
                (state(future[entry]), 0) if future[entry] >= _GOES_ON else move
                for future, move in zip(futures, restart, strict=True)
            ]
        )
    return rows
