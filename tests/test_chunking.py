"""Every count here is the oracle's."""

import functools
import itertools
import random
import warnings

import pytest
import regex
import tokenizers

import tokenloom
from tests import shared_data
from tokenloom import EncodeError, chunking

# Byte-level BPE with and without trimmed offsets, BPE with a suffix, with byte fallback and with dropped
# characters, WordPiece with stored truncation and padding, Unigram and WordLevel.
NAMES = ["gpt2", "roberta", "clip", "mistral", "smollm2", "minilm", "t5", "arabic-wordlevel"]
PARTS = [
    *"aé中文。，😀.!\n\t \x04\u0301ﬃ\xa0",
    "  ",
    "\n\n",
    "\r\n",
    " tea",
    "unbelievable",
    ". ",
    "</s>",
    "👩‍🔬",
    "2024",
]


class Pair:
    def __init__(self, name):
        path = shared_data.zoo(name) / "tokenizer.json"
        self.tok = tokenloom.load(path)
        self.oracle = tokenizers.Tokenizer.from_file(str(path))
        self.oracle.no_truncation()
        self.oracle.no_padding()

    def count(self, text, template=True):
        return len(self.oracle.encode(text, add_special_tokens=template))

    def texts(self, *arguments, **options):
        return [chunk.text for chunk in self.tok.chunks(*arguments, **options)]


pair_of = functools.cache(Pair)


@pytest.fixture(params=NAMES)
def pair(request):
    with warnings.catch_warnings(action="ignore", category=tokenloom.TokenloomWarning):
        yield pair_of(request.param)


@pytest.fixture
def gpt2():
    return pair_of("gpt2")


@pytest.fixture
def bert():
    return pair_of("minilm")


def cases(seed):
    rng = random.Random(seed)
    texts = [text[:1500] for name in shared_data.CORPORA for text in shared_data.corpus_slice(name)[:3]]
    texts += [text[:400] for text in rng.sample(shared_data.tricky_texts(), 40)]
    texts += ["".join(rng.choices(rng.sample(PARTS, 5), k=rng.randrange(120))) for _ in range(60)]
    return [(text, rng.choice([12, 13, 17, 40, 100]), rng) for text in texts]


def test_chunks_are_slices_that_fit_and_cover_the_text(pair):
    for text, budget, rng in cases(0):
        template = rng.random() < 0.7
        chunks = pair.tok.chunks(text, budget, add_special_tokens=template)
        assert "".join(chunk.text for chunk in chunks) == text
        for chunk in chunks:
            assert chunk.text == text[chunk.start : chunk.end] != ""
            assert pair.count(chunk.text, template) <= budget, (text, budget)
        if text and pair.count(text, template) <= budget:
            assert len(chunks) == 1, (text, budget)


def test_overlapping_chunks_fit_advance_and_share_no_more_than_asked(pair):
    for text, budget, rng in cases(1):
        overlap = rng.choice([1, 3, budget // 2, budget - 3])
        chunks = pair.tok.chunks(text, budget, overlap=overlap)
        assert not text or (chunks[0].start, chunks[-1].end) == (0, len(text))
        for chunk in chunks:
            assert chunk.text == text[chunk.start : chunk.end]
            assert pair.count(chunk.text) <= budget
        for earlier, later in itertools.pairwise(chunks):
            assert earlier.start < later.start <= earlier.end < later.end
            assert pair.count(text[later.start : earlier.end], False) <= overlap


def test_truncate_gives_a_prefix_that_fits_and_wastes_little(pair):
    for text, budget, _ in cases(2):
        kept = pair.tok.truncate(text, budget)
        assert text.startswith(kept)
        assert pair.count(kept) <= budget
        if kept != text:
            assert pair.count(text) > budget
            rest = text[len(kept) :]
            more = regex.match(r"\s*(?:\X){1,30}", rest)[0]
            assert pair.count(kept + more) > budget - 2, (text, budget)


def test_chunks_of_prose_are_well_filled(pair):
    text = "\n\n".join(shared_data.corpus_slice("english"))[:20_000]
    assert len(pair.tok.chunks(text, 128)) * 128 < 1.8 * pair.count(text)


def test_truncate_keeps_the_first_tokens(gpt2, bert):
    assert gpt2.tok.truncate("Hello wonderful world", 2) == "Hello wonderful"
    assert bert.tok.truncate("Hello wonderful world", 4) == "Hello wonderful"
    assert bert.tok.truncate("Hello wonderful world", 1, add_special_tokens=False) == "Hello"
    assert bert.tok.truncate("cafe\u0301 noir", 3) == "cafe\u0301"


def test_stored_truncation_does_not_count(bert):
    assert bert.tok.truncate("tea " * 400, 302) == "tea " * 299 + "tea"


def test_a_word_that_is_one_unknown_token_stays_whole(bert):
    assert bert.tok.truncate("z" * 5000, 8) == "z" * 5000


def test_special_tokens_are_counted_as_they_will_be_encoded(gpt2):
    assert gpt2.tok.truncate("<|endoftext|> tea", 1) == "<|endoftext|>"
    assert gpt2.tok.truncate("<|endoftext|> tea", 1, split_special_tokens=True) == "<"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_paragraph_that_fits_is_not_split(pair, line_end):
    paragraphs = [" ".join(["We like tea."] * count) + line_end * 2 for count in (2, 9, 1, 9, 8)]
    assert pair.texts("".join(paragraphs), pair.count(paragraphs[1])) == paragraphs


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        (9, ["We like green tea. ", "They like black tea too."]),
        (7, ["Ask them! ", 'He said "no." ', "We like green tea"]),
        (11, ["We like green tea. ", "Ask Dr. Smith about the black tea"]),
        (6, ["茶很好。", "我喜欢喝茶！", "「你呢？」", "我也喜欢"]),
        (6, ["我们喜欢，", "他们也喜欢茶"]),
        (6, ["if tea is hot:\n", "    drink it all now"]),
        (3, ["green tea ", "unaffable"]),
        (3, ["green tea ", "10\xa0km long"]),
        (8, ["Tea\n\nwe like it. We do. ", "They like it a lot too."]),
    ],
)
def test_the_best_boundary_in_reach_is_taken(bert, budget, expected):
    assert bert.texts("".join(expected), budget, add_special_tokens=False) == expected


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("overlap", [0, 6])
def test_a_heading_stays_with_the_text_under_it(pair, line_end, overlap):
    rng = random.Random(0)
    headings = ["# Tea\n\n", "## 1. Why? So.\n", "# Tea\n\n### Milk\n\n", "Tea\n===\n\n", "Hot tea\n---\n"]
    bodies = ["We like tea. " * count + "\n\n" for count in (1, 3, 6, 20)] + [
        "绿茶" * 40 + "\n\n",
        "- a\n- b\n",
    ]
    text, forbidden = "", set()
    for _ in range(40):
        heading = rng.choice(headings).replace("\n", line_end)
        forbidden.update(range(len(text) + 1, len(text) + len(heading) + 1))
        text += heading + rng.choice(bodies).replace("\n", line_end)
    for budget in (24, 31, 50, 90):
        assert not forbidden & {chunk.end for chunk in pair.tok.chunks(text, budget, overlap=overlap)}


def test_nothing_but_headings_is_still_cut_at_lines(gpt2):
    assert gpt2.texts("# green tea\n" * 6, 9) == ["# green tea\n" * 2] * 3


def test_white_space_goes_to_the_next_chunk_when_it_does_not_fit(gpt2):
    assert gpt2.texts("We like tea. They like tea.", 4) == ["We like tea.", " They like tea."]


def test_a_final_line_end_gets_no_chunk_of_its_own(gpt2):
    assert gpt2.texts("We like tea. They do.\n", 7) == ["We like tea. ", "They do.\n"]


def test_an_overlap_starts_at_a_word(bert):
    assert bert.texts("a b c d e f g h", 6, overlap=2) == ["a b c d ", "c d e f ", "e f g h"]
    assert bert.texts("a unaffable b c d", 7, overlap=3) == ["a unaffable b ", "b c d"]


def test_text_without_spaces_overlaps_too(bert):
    assert bert.texts("一二三四五六七八", 6, overlap=2) == ["一二三四", "三四五六", "五六七八"]


@pytest.mark.parametrize("cluster", ["👩‍👩‍👧", "🇩🇪", "e\u0301\u0323", "\r\n", "क्षि"])
@pytest.mark.parametrize("overlap", [0, 9])
def test_a_cluster_that_fits_is_not_split(gpt2, cluster, overlap):
    for budget in range(20, 30):
        assert all(
            not text.replace(cluster, "") for text in gpt2.texts(cluster * 60, budget, overlap=overlap)
        )
        assert not gpt2.tok.truncate(cluster * 60, budget).replace(cluster, "")


def test_a_cluster_that_does_not_fit_is_split_into_code_points(gpt2):
    assert gpt2.texts("🇩🇪", 3) == ["🇩", "🇪"]


def test_tokens_that_share_one_long_span():
    """Unigram gives each fallback byte the offsets of the whole unknown run."""
    pieces = [("<unk>", 0.0), *((f"<0x{byte:02X}>", -1.0) for byte in range(256))]
    oracle = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0, True))
    measure = chunking.Measure(
        lambda text: len(oracle.encode(text)),
        lambda text: list(itertools.chain(*oracle.encode(text).offsets)),
        template=0,
    )
    assert [chunk.text for chunk in chunking.chunks(measure, "中" * 1000, 31, 0)] == ["中" * 10] * 100


def test_dropped_characters_are_reported_once(tmp_path):
    path = tmp_path / "tokenizer.json"
    tokenizers.Tokenizer(tokenizers.models.BPE({"a": 0, " ": 1}, [])).save(str(path))
    tok = tokenloom.load(path)
    with pytest.warns(tokenloom.TokenloomWarning, match="'b'") as caught:
        chunks = tok.chunks("aab " * 100, 3)
    assert len(caught) == 1
    assert [chunk.text for chunk in chunks] == ["aab "] * 100


def test_an_empty_text(bert):
    assert (bert.tok.chunks("", 2), bert.tok.truncate("", 2)) == ([], "")


def test_a_budget_too_small_for_a_character_names_it(gpt2, bert):
    with pytest.raises(EncodeError, match=f"'😀' at position 4, which alone takes {gpt2.count('😀')} tokens"):
        gpt2.tok.chunks("tea\n😀", 1)
    with pytest.raises(EncodeError, match="'😀' at position 0"):
        gpt2.tok.truncate("😀", 1)
    with pytest.raises(EncodeError, match="'t' at position 0, which alone takes 3 tokens"):
        bert.tok.chunks("tea", 2)


@pytest.mark.parametrize(
    ("text", "budget", "overlap", "message"),
    [
        ("tea", 1, 0, "template's own 2 tokens"),
        ("tea", -1, 0, "max_tokens must be"),
        ("tea", 8.0, 0, "max_tokens must be"),
        ("tea", None, 0, "max_tokens must be"),
        ("tea", 8, 0.2, "overlap must be"),
        ("tea", 8, 6, "overlap=6 leaves no room"),
        (b"tea", 8, 0, "must be a str, not bytes"),
        ("tea " * 500 + "\ud83d", 8, 0, "2000"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_bad_arguments_are_refused(bert, text, budget, overlap, message):
    with pytest.raises(EncodeError, match=message):
        bert.tok.chunks(text, budget, overlap=overlap)


def characters_read(tok, cut, *arguments):
    sizes = []

    def noted(text):
        sizes.append(len(text))
        return text

    measure = chunking.Measure(
        lambda text: tok.count(noted(text)),
        lambda text: tok.encode_batch([noted(text)], add_special_tokens=False).offsets.ravel().tolist(),
        template=tok.count(""),
    )
    cut(measure, *arguments)
    return sum(sizes)


def test_truncate_stops_reading_early(pair):
    small, large = (characters_read(pair.tok, chunking.truncate, "tea " * n, 8) for n in (5000, 500_000))
    assert small == large < 1000


@pytest.mark.parametrize(
    "unit", ["a", " ", "\n", "7", "中文", "\u0301", ".", "tea. ", "a" + " " * 999, "a\n\n" + "中" * 999]
)
@pytest.mark.parametrize("overlap", [0, 32])
def test_chunks_read_each_character_a_few_times(pair, unit, overlap):
    text = unit * (30_000 // len(unit))
    assert characters_read(pair.tok, chunking.chunks, text, 256, overlap) < 20 * len(text)
