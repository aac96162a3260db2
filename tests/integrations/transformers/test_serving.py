"""What servers do to a tokenizer, `patch_transformers`, and the plug-ins on stand-ins for the servers."""

import abc
import copy
import logging
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType, SimpleNamespace

import pytest
import tokenizers

import tokenloom
import tokenloom_plugins
from tests import loading
from tests.integrations.transformers.originals import TEXTS, assert_same, both, fresh, shared, transformers
from tokenloom.integrations.transformers.subclass import decoder_of


@pytest.fixture(autouse=True)
def unpatched():
    yield
    tokenloom.unpatch_transformers()


def wrapped(tokenizer):
    """As a server adds cached properties: a copy, of a class that is made on the spot."""
    size = len(tokenizer)

    class Wrapper(type(tokenizer)):
        cached_size = size

        def __reduce__(self):
            return wrapped, (tokenizer,)

    result = copy.copy(tokenizer)
    result.__class__ = Wrapper
    return result


@pytest.mark.parametrize("steps", [(tokenloom.accelerate, wrapped), (wrapped, tokenloom.accelerate)])
def test_a_wrapper_class_survives_copies_and_pickles(steps):
    original = fresh("example")
    tokenizer = steps[1](steps[0](original))
    copies = [copy.copy(tokenizer), copy.deepcopy(tokenizer)]
    assert all(decoder_of(each) is decoder_of(tokenizer) for each in copies)
    for each in (*copies, pickle.loads(pickle.dumps(tokenizer))):
        assert decoder_of(each) and each.cached_size == len(original)
        assert_same((original, each), TEXTS)


def test_a_pool_of_deep_copies_shares_the_engine_until_one_is_edited():
    original, accelerated = both("example")
    pool = [copy.deepcopy(accelerated) for _ in TEXTS]
    with ThreadPoolExecutor(3) as threads:
        rows = list(threads.map(lambda each, text: each.encode(text), pool, TEXTS))
    assert rows == original(TEXTS)["input_ids"]
    pool[0].add_tokens(["served"])
    assert [decoder_of(each) is decoder_of(accelerated) for each in pool] == [False, True, True, True, True]
    assert len(original) in pool[0].encode(TEXTS[0])
    assert_same((original, pool[1]), TEXTS)


@pytest.mark.parametrize("edited", range(3))
@pytest.mark.parametrize(
    "edit",
    [
        lambda backend: setattr(backend.model, "dropout", 1.0),
        lambda backend: backend.train_from_iterator(
            TEXTS, tokenizers.trainers.BpeTrainer(vocab_size=60, show_progress=False)
        ),
    ],
)
def test_an_edit_of_a_shared_model_reaches_only_its_own_tokenizer(edit, edited):
    original, accelerated = both("example")
    family = [original, accelerated, copy.deepcopy(accelerated)]

    def state(tokenizer):
        return tokenizer.encode("is served"), tokenizer.backend_tokenizer.to_str()

    before = state(fresh("example"))
    edit(family[edited].backend_tokenizer)
    for index, (ids, file) in enumerate(map(state, family)):
        assert (ids != before[0], file != before[1]) == (index == edited,) * 2


def test_the_patch_and_its_undoing():
    original = fresh("example")
    with tokenloom.patch_transformers():
        with tokenloom.patch_transformers():
            patched = fresh("example")
        assert decoder_of(fresh("example"))
    assert decoder_of(patched) and not decoder_of(fresh("example"))
    assert_same((original, patched), TEXTS)
    for undo in (lambda result: result(), lambda _: tokenloom.unpatch_transformers()):
        undo(tokenloom.patch_transformers())
        assert not decoder_of(fresh("example"))


def test_the_patch_keeps_what_it_cannot_run(tmp_path, caplog):
    transformers.ByT5Tokenizer().save_pretrained(tmp_path)
    tokenloom.patch_transformers()
    assert type(transformers.AutoTokenizer.from_pretrained(tmp_path)) is transformers.ByT5Tokenizer
    (record,) = (record for record in caplog.records if record.name == "tokenloom")
    assert "code of its own" in record.getMessage()


def test_the_patch_changes_no_id_of_split_text(tmp_path):
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"<unk>": 0, "</s>": 1}, "<unk>"))
    original = transformers.TokenizersBackend(tokenizer_object=backend, eos_token="</s>")
    original.save_pretrained(tmp_path)
    tokenloom.patch_transformers()
    patched = pickle.loads(pickle.dumps(transformers.AutoTokenizer.from_pretrained(tmp_path)))
    tokenizers_ = original, patched, tokenloom.accelerate(original)
    assert [each.encode("</s>", split_special_tokens=True) for each in tokenizers_] == [[1], [1], [0]]


def test_without_the_switch_nothing_is_imported():
    script = (
        "import os, sys; os.environ['TOKENLOOM_ENABLE'] = '0'; before = set(sys.modules);"
        "import tokenloom_plugins as p; p.vllm(); p.sglang(); print(*set(sys.modules) - before)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "tokenloom_plugins\n"


@pytest.fixture
def stand_in(monkeypatch):
    def add(path, **names):
        parent, _, name = path.rpartition(".")
        module = ModuleType(path)
        vars(module).update(names)
        monkeypatch.setitem(sys.modules, path, module)
        if parent:
            setattr(sys.modules[parent] if parent in added else add(parent), name, module)
        added.add(path)
        return module

    added = set()
    monkeypatch.setenv("TOKENLOOM_ENABLE", "1")
    return add


@pytest.fixture
def vllm(stand_in):
    class Factory:
        @classmethod
        def from_new_request(cls, tokenizer, request):
            return "stock"

    class Base(Factory, abc.ABC):
        def __init__(self, request):
            pass

        @abc.abstractmethod
        def decode_next(self, next_token_id): ...

    stand_in("vllm.envs")
    stand_in("vllm.v1.engine.detokenizer", IncrementalDetokenizer=Factory, BaseIncrementalDetokenizer=Base)
    return Factory


def request(prompt, skips=True, spaces=True):
    options = SimpleNamespace(skip_special_tokens=skips, spaces_between_special_tokens=spaces)
    return SimpleNamespace(prompt_token_ids=prompt, sampling_params=options)


@pytest.mark.parametrize("name", ["example", "mistral", "bert-uncased"])
@pytest.mark.parametrize("skips", [True, False])
def test_vllm_streams_in_the_same_steps(vllm, name, skips):
    original, accelerated = shared(name)
    tokenloom_plugins.vllm()
    assert decoder_of(fresh("example"))
    prompt = original.encode("Tea is served:")
    outputs = [original.encode(f"{text} 𓀀 \ufffd{original.pad_token} ok") for text in TEXTS]
    if name == "example":  # With byte fallback, invalid bytes are a departure.
        choose = random.Random(0).choices
        outputs += [choose(range(len(original) + 2), k=40) for _ in range(50)]
    for ids in outputs:
        theirs = tokenizers.decoders.DecodeStream(prompt, skips)
        ours = vllm.from_new_request(accelerated, request(prompt, skips))
        assert list(map(ours.decode_next, ids)) == [
            theirs.step(original.backend_tokenizer, id) or "" for id in ids
        ]


def test_vllm_options_and_bad_ids(vllm):
    original = transformers.BertTokenizer({"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "tea": 3})
    accelerated = tokenloom.accelerate(original)
    tokenloom_plugins.vllm()
    joined = vllm.from_new_request(accelerated, request(None, skips=False, spaces=False))
    assert list(map(joined.decode_next, [3, 1, 2, -1, 3])) == ["tea", " [CLS]", "[SEP]", "", " tea"]
    for tokenizer, prompt in ((None, [3]), (original, [3]), (accelerated, [-1])):
        assert vllm.from_new_request(tokenizer, request(prompt)) == "stock"


def test_sglang_gets_accelerated_tokenizers(stand_in):
    hooks = {}
    registry = SimpleNamespace(
        register=lambda target, hook, kind: hooks.update({target.split(".")[-1]: hook})
    )
    stand_in("sglang.srt.plugins.hook_registry", HookRegistry=registry, HookType=SimpleNamespace(AFTER=0))
    stand_in("sglang.srt.hf_transformers.tokenizer", get_tokenizer=None)
    stand_in("sglang.srt.hf_transformers.processor", get_processor=None)
    tokenloom_plugins.sglang()
    original, other = fresh("example"), object()
    assert decoder_of(hooks["get_tokenizer"](original, "name", tokenizer="option"))
    assert decoder_of(hooks["get_processor"](SimpleNamespace(tokenizer=original), "name").tokenizer)
    assert hooks["get_tokenizer"](other, "name") is other


@pytest.mark.parametrize("server", ["vllm", "sglang"])
def test_an_unknown_release_is_left_alone_with_one_line(server, vllm, stand_in, caplog):
    vllm.from_new_request = changed = lambda tokenizer, request, more: None
    stand_in("sglang.srt")
    getattr(tokenloom_plugins, server)()
    assert [(record.name, record.levelno) for record in caplog.records] == [
        (f"{server}.tokenloom", logging.WARNING)
    ]
    assert vllm.from_new_request is changed
    assert not decoder_of(transformers.AutoTokenizer.from_pretrained(loading.EXAMPLE.parent))
