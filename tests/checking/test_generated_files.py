"""What must hold for any file. `TOKENLOOM_SEEDS=500` or `TOKENLOOM_SEEDS=500:900` chooses the seeds."""

import copy
import json
import random

import pytest

import tokenloom
from tests.checking.files import added, config, healthy, load_oracle, oracle, table
from tests.differential.pipelines import draw_case
from tests.differential.reference import Outcome, Reference, attempt
from tests.differential.test_generated import each_seed
from tests.formats.fuzzing import mutant

pytestmark = pytest.mark.filterwarnings("ignore::tokenloom.TokenloomWarning")

SECTIONS = ("normalizer", "pre_tokenizer", "post_processor", "decoder", "truncation", "padding")
ODD = (None, True, 0, -1, 7, 2**40, 1.5, "", "a", "<s>", "{{", [], [1], ["<x>"], [[]], {}, {"content": "<y>"})
KEYS = (
    *("bos_token", "eos_token", "pad_token", "unk_token", "add_bos_token", "add_eos_token", "auto_map"),
    *("chat_template", "model_max_length", "extra_special_tokens", "additional_special_tokens", "legacy"),
    *(
        "added_tokens_decoder",
        "add_prefix_space",
        "eos_token_id",
        "pad_token_id",
        "vocab_size",
        "text_config",
    ),
)


def _ids(tokenizer, text, pair=None, framed=True):
    try:
        return tokenizer.encode(text, pair, add_special_tokens=framed).ids
    except BaseException:  # The oracle's panics are no Exception.
        return None


def _oracle_reads(document):
    reference = attempt(lambda: Reference(json.dumps(document)))
    return not isinstance(reference, Outcome) and not reference.cannot_be_asked


def _repair_all(place, output):
    """Afterwards no fix that was on offer is left undone."""
    offered = [finding for finding in tokenloom.check(place) if finding.repair]
    fix = {one.code: "=".join((one.code, *one.choices[:1])) for one in offered if one.repair == "opt-in"}
    result = tokenloom.repair(place, output, fix=fix.values())
    if result.written:
        assert [one for one in result.findings if one.repair == "safe"] == []


@each_seed("25")
def test_a_safe_repair_moves_no_id_and_keeps_what_made_a_round_trip(folder, tmp_path, seed):
    case = draw_case(seed)
    place = folder(case.document | {"truncation": None, "padding": None})
    if tokenloom.repair(place, tmp_path / "out").written and _oracle_reads(case.document):
        before, after = load_oracle(place), load_oracle(tmp_path / "out")
        assert after.get_vocab() == before.get_vocab()
        for text in (call.text for call in case.calls if isinstance(call.text, str)):
            if ids := _ids(before, text, framed=False):
                assert _ids(after, text, framed=False) == ids
    _repair_all(place, tmp_path / "all")


@each_seed("12")
def test_the_oracle_confirms_the_verdict_of_diff(folder, seed):
    case, section = draw_case(seed), SECTIONS[seed % len(SECTIONS)]
    first = copy.deepcopy(case.document)
    first["model"].pop("dropout", None)
    second = first | {section: draw_case(seed + 1).document.get(section)}
    try:
        sides = [tokenloom.load(folder(document)) for document in (first, second)]
    except tokenloom.LoadError:
        pytest.skip("the crossed file does not load")
    assert tokenloom.diff(sides[0], folder(first)).differences == []
    if not (_oracle_reads(first) and _oracle_reads(second)):
        pytest.skip("the oracle cannot load a file, or is random on it")
    result, oracles = tokenloom.diff(*sides), (oracle(first), oracle(second))
    if result.verdict == "same":
        for call in (call for call in case.calls if isinstance(call.text, str)):
            assert _ids(oracles[0], call.text, call.pair) == _ids(oracles[1], call.text, call.pair)
    elif (example := result.example) and not example.options:
        for tokenizer, ids in zip(oracles, (example.first, example.second), strict=True):
            # Where the oracle panics or tokenloom refuses by design, there is nothing to compare.
            assert ids is None or _ids(tokenizer, example.text, example.pair) in (ids, None)


@each_seed("60")
def test_a_damaged_file_gives_findings_and_no_exception(tmp_path, seed):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "tokenizer.json").write_bytes(mutant(seed * 7)[1])
    _repair_all(tmp_path / "in", tmp_path / "out")


@each_seed("40")
def test_odd_configs_give_findings_and_no_exception(folder, tmp_path, seed):
    rng = random.Random(seed)

    def odd(count):
        return {rng.choice(KEYS): rng.choice(ODD) for _ in range(count)}

    document = healthy(rng.choice(["byte-level", "metaspace", "word-piece"]))
    tokens = [added(rng.choice((3, 323, 999)), rng.choice(("<s>", "<|im_end|>", "a")), lstrip=True)]
    family = rng.choice(["GPT2", "Llama", "Bert", "T5", "Roberta", "Gemma", "Qwen2", "Own"])
    settings = config(
        tokenizer_class=f"{family}Tokenizer", **rng.choice([{}, {"added_tokens_decoder": table(*tokens)}])
    )
    others = {name: odd(3) for name in ("config", "generation_config") if rng.random() < 0.7}
    others |= {"special_tokens_map": odd(1)} if rng.random() < 0.3 else {}
    others |= {"added_tokens": {"<z>": rng.choice((3, 323, 999))}} if rng.random() < 0.3 else {}
    place = folder(document if seed % 5 else None, tokenizer_config=settings | odd(2), **others)
    _repair_all(place, tmp_path / "out")
