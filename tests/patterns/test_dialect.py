import pytest

from tests.patterns.dialect import INVALID, PATTERNS, TEXTS
from tests.patterns.running import backtracking, compiled, disagreement, oracle
from tokenloom.errors import LoadError


@pytest.mark.parametrize("build", [compiled, backtracking])
@pytest.mark.parametrize("feature", PATTERNS)
def test_matches_equal_the_oracles(feature, build):
    for pattern in PATTERNS[feature]:
        assert not disagreement(build(pattern), oracle(pattern), TEXTS), pattern


@pytest.mark.parametrize("feature", [name for name in PATTERNS if name not in ("references", "recursion")])
def test_regular_features_get_an_automaton(feature):
    assert [pattern for pattern in PATTERNS[feature] if not compiled(pattern).automaton] == []


@pytest.mark.parametrize("pattern", INVALID)
def test_what_the_oracle_refuses_is_invalid(pattern):
    assert oracle(pattern) is None
    with pytest.raises(LoadError, match=r"at position \d+, is not valid"):
        compiled(pattern)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"ab\p{Leter}", "position 2, is not valid: there is no character property 'Leter'"),
        (r"a(b|c", r"position 1, is not valid: this \( is never closed"),
        (r"(?s).", r"here \(\?m\) makes . match a newline"),
    ],
)
def test_an_error_gives_the_place_and_the_cause(pattern, message):
    with pytest.raises(LoadError, match=message):
        compiled(pattern)


@pytest.mark.parametrize(
    ("pattern", "named"),
    [
        (r"(?~ab)", "absence operator"),
        (r"(?{x})a", "callout"),
        (r"(?L)a|ab", "option L"),
        (r"(?i)(a)\1", "back-reference that ignores case"),
        (r"(?<n>a)(?<n>b)\k<n>", "several groups share"),
        (r"(a*)+\1", "loop whose body can match nothing"),
        (r"(a)\1\g<1>", "both a call and a back-reference"),
        (r"(?=a\K)", "inside a look-around"),
        (r"(?<=a++)b", "varying length inside a look-behind"),
        (r"(a)(?<=\1)", "back-reference inside a look-behind"),
        (r"(?<=\b|bc*)", "look-behind of varying length that can match nothing"),
        (r"(?<!\Bc?)", "look-behind of varying length that can match nothing"),
        (r"(?<=(\b|c))", "look-behind of varying length that can match nothing"),
        (r"(?:a|\Ab*){2}(\w+)\1", "counted repeat of what may choose to match nothing"),
    ],
)
def test_what_cannot_be_run_exactly_is_refused_by_name(pattern, named):
    assert oracle(pattern)
    with pytest.raises(LoadError, match=f"{named}.*cannot run exactly"):
        compiled(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?<=\b|c)",
        r"(?<!\Bc+)",
        r"(?<=^|\s+)a",
        r"(?:a|\Ab*){2}",
        r"(?:a?b??){2,3}",
        r"\b.+",
        r"^\b.*a",
        r"(?!b).*a",
    ],
)
def test_near_misses_of_what_is_refused_still_run(pattern):
    assert not disagreement(compiled(pattern), oracle(pattern), TEXTS)


@pytest.mark.parametrize("pattern", [r"\b.*a", r"\B.+a", r"$.*\n"])
def test_a_pattern_whose_matches_the_oracles_shortcut_skips_is_refused(pattern):
    text = " bba\nbba"
    without_shortcut = oracle(pattern.replace(".", r"[^\n]"))
    assert oracle(pattern)(text) != without_shortcut(text)
    with pytest.raises(LoadError, match=r"before an opening.*cannot run exactly"):
        compiled(pattern)
    assert not disagreement(compiled(pattern.replace(".", r"[^\n]")), without_shortcut, [text])
