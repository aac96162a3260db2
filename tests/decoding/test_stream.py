import copy
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.decoding.pairs import BYTE_TOKENS, SENTENCEPIECE, our_decoder, streamed
from tokenloom import DecodeError
from tokenloom.spec import decoders
from tokenloom.spec.record import Pattern

TEA, SPACE, END = 256, 257, 258


@pytest.fixture
def decoder():
    return our_decoder(SENTENCEPIECE, [*BYTE_TOKENS, "▁tea", "▁"], ["</s>"], ["</s>"])


def steps(stream, ids):
    return [*map(stream.step, ids), stream.flush()]


def test_text_comes_as_soon_as_it_is_settled(decoder):
    assert steps(decoder.stream(), [TEA, *"é".encode(), END, TEA]) == ["tea", "", "é", "", " tea", ""]
    assert steps(decoder.stream(skip_special_tokens=False), [np.int64(END)]) == ["</s>", ""]


@pytest.mark.parametrize(
    ("chain", "tokens", "expected"),
    [
        (None, ["a", "b"], ["a", " b", ""]),
        ((decoders.BPE("</w>"),), ["a</w>", "b</w>"], ["a", " b", ""]),
        ((decoders.WordPiece("##", True),), ["a", "##b", "c", "."], ["a", "b", " c", ".", ""]),
        ((decoders.Fuse(), decoders.Strip(" ", 0, 1)), ["a ", "b "], ["a", " b", ""]),
        ((decoders.Fuse(), decoders.Replace(Pattern("\n ", False), "\n")), ["a\n", " b"], ["a", "\nb", ""]),
        ((decoders.Fuse(), decoders.Replace(Pattern(" +", True), "_")), ["a ", " b"], ["a", "_b", ""]),
        ((decoders.Fuse(), decoders.Replace(Pattern("a(?=b)", True), "_")), ["xa", "bx"], ["x", "_b", "x"]),
    ],
)
def test_only_what_may_still_change_is_held(chain, tokens, expected):
    assert steps(our_decoder(chain, tokens).stream(), range(len(tokens))) == expected


def test_a_prompt_gives_context_and_is_not_repeated(decoder):
    assert steps(decoder.stream([TEA]), [TEA]) == [" tea", ""]
    assert steps(decoder.stream([TEA, 0xC3]), [0xA9]) == ["é", ""]
    assert steps(decoder.stream([TEA, 0xC3]), []) == [""]
    assert steps(decoder.stream([END] * 100), [TEA]) == ["tea", ""]
    assert steps(decoder.stream([TEA, 0xC3, *[END] * 100]), [0xA9, TEA]) == ["é", " tea", ""]
    assert steps(decoder.stream([*[TEA] * 100, 0xC3]), [0xA9, TEA]) == ["é", " tea", ""]


def test_a_stream_goes_on_after_a_flush(decoder):
    stream = decoder.stream()
    assert steps(stream, [TEA, 0xC3]) == ["tea", "", "\ufffd"]
    assert stream.flush() == ""
    assert steps(stream, [TEA]) == [" tea", ""]


def test_what_may_become_a_stop_string_is_held(decoder):
    stream = decoder.stream(stop="a t")
    assert steps(stream, [TEA, SPACE, ord("x"), TEA]) == ["te", "", "a x", " te", "a"]
    assert not stream.stopped
    stream = decoder.stream(stop=["a t"])
    assert steps(stream, [TEA, TEA, TEA]) == ["te", "", "", ""]
    assert stream.stopped


def test_a_stop_string_in_the_prompt_does_not_count(decoder):
    assert streamed(decoder.stream([TEA], stop="a t"), [TEA]) == " tea"


def test_the_first_stop_string_to_be_complete_ends_the_text():
    tokens = ["a", "b", "c", "ab", "aab", "bca", "cc"]
    decoder, rng = our_decoder((), tokens), random.Random(0)
    for _ in range(2000):
        stops = ["".join(rng.choices("abc", k=rng.randint(1, 5))) for _ in range(rng.randint(1, 3))]
        ids = rng.choices(range(len(tokens)), k=6)
        text = "".join(tokens[id] for id in ids)
        cuts = [
            end - len(stop)
            for end in range(len(text) + 1)
            for stop in sorted(stops, key=len, reverse=True)
            if text[:end].endswith(stop)
        ]
        stream = decoder.stream(stop=stops)
        assert streamed(stream, ids) == (text[: cuts[0]] if cuts else text)
        assert stream.stopped == bool(cuts)
        kept = decoder.stream(stop=stops, keep_stop=True)
        assert streamed(kept, [ids[:2], ids[2:]]) == (text[: cuts[0]] + stream.stop_reason if cuts else text)
        assert kept.stop_reason == stream.stop_reason


@pytest.mark.parametrize("stop", ["", [""], [2], 2, b"x"])
def test_a_bad_stop_string_is_refused(decoder, stop):
    with pytest.raises(DecodeError, match="stop string"):
        decoder.stream(stop=stop)


def test_an_invalid_id_leaves_the_stream_usable(decoder):
    stream = decoder.stream()
    assert (stream.step(0xC3), stream.step(99_999)) == ("", "")
    with pytest.raises(DecodeError, match="Id -100 at position 2 "):
        stream.step(-100)
    assert stream.step(0xA9) == "é"
    with pytest.raises(DecodeError, match="Id -100 at position 1 "):
        decoder.stream([TEA, -100])


def test_a_step_takes_several_ids(decoder):
    several = [[TEA, 0xC3], (0xA9,), [], np.array([TEA, TEA]), iter([SPACE]), np.array(TEA)]
    assert steps(decoder.stream(), several) == ["tea", "é", "", " tea tea", " ", " tea", ""]


@pytest.mark.parametrize("ids", [[TEA, -100], [TEA, [1]], np.zeros((2, 2), int), "tea", None, 1.5])
def test_errors_name_no_option_that_a_stream_lacks(decoder, ids):
    stream = decoder.stream()
    for call in (stream.step, decoder.stream):
        with pytest.raises(DecodeError) as raised:
            call(ids)
        assert "skip_invalid" not in str(raised.value)
        assert "decode_batch" not in str(raised.value)
    assert stream.step(TEA) == "tea"


@pytest.mark.parametrize("copier", [copy.copy, copy.deepcopy])
def test_a_copy_goes_on_by_itself(decoder, copier):
    stream = decoder.stream(stop="aé")
    assert stream.step([TEA, 0xC3]) == "te"
    other = copier(stream)
    assert (stream.step(0xA9), stream.stop_reason) == ("", "aé")
    assert (other.step(0xA8), other.stop_reason) == ("aè", None)


def test_only_the_end_of_a_long_prompt_is_read(decoder):
    assert decoder.stream(np.broadcast_to(TEA, 10**12)).step(TEA) == " tea"
    with pytest.raises(DecodeError, match="Id -100 at position 1000 "):
        decoder.stream([TEA] * 1000 + [-100])


@pytest.mark.parametrize("is_regex", [False, True])
def test_threads_take_turns_at_a_stream(is_regex):
    chain = decoders.Fuse(), decoders.Replace(Pattern("a+" if is_regex else "aa", is_regex), "_")
    stream = our_decoder(chain, ["aab"]).stream()
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda _: "".join(map(stream.step, [0] * 2000)), range(4)))
    assert "".join(texts) + stream.flush() == "_b" * 8000
