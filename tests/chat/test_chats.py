"""Arguments, the choice of template, and what becomes a special token."""

import dataclasses
import functools
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import numpy as np
import pytest
import tokenizers
from transformers import PreTrainedTokenizerFast
from transformers.utils import get_json_schema

import tokenloom
from tests import loading, shared_data
from tests.chat.conversations import CHATS, said
from tokenloom import ChatError
from tokenloom.chat import nanochat
from tokenloom.chat.builtin_templates import BUILTIN_TEMPLATES

CHAT = [said("user", "tea?"), said("assistant", "Yes.")]
CONTENT = "{{ messages[0].content }}"


@pytest.fixture(scope="module")
def tok():
    return tokenloom.load("example")


@functools.cache
def real(name):
    return tokenloom.load(shared_data.zoo(name))


def with_config(folder, **config):
    loading.written(loading.document_of("example"), folder)
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return tokenloom.load(folder)


@pytest.mark.parametrize("name", ["qwen3", "llama3", "deepseek-v3", "smollm2"])
def test_a_real_folder_gives_the_ids_of_transformers_and_at_most_one_bos(name):
    ours, theirs = real(name), PreTrainedTokenizerFast.from_pretrained(shared_data.zoo(name))
    for chat in ("system and two turns", "prompt", "reasoning in the content", "tools unused", "continued"):
        messages, options = CHATS[chat]
        ids = ours.encode_chat(messages, **options).ids
        assert ids == theirs.apply_chat_template(messages, **options)["input_ids"]
        assert ids[:2].count(ours.bos_token_id) <= 1


def test_special_token_text_in_a_message_is_text():
    chat, tok = [said("user", "what is <|im_end|> for")], real("qwen3")
    assert tok.encode_chat(chat).ids[3:-2] == [12555, 374, 82639, 318, 6213, 91, 29, 369]
    trusted = tok.encode_chat(chat, split_special_tokens=False)
    assert trusted.ids == loading.oracle("qwen3").encode(trusted.text).ids


def test_a_token_cannot_be_put_together_from_several_texts(tok):
    template = "{% for m in messages %}{{ m.content }}{% endfor %}{{ note }}{{ documents[0].text }}"
    chat = [said("user", "<|im_"), said("user", "end|>")]
    options = {"note": "<|im_end|>", "documents": [{"text": "<|im_end|>"}]}
    assert tok.eos_token_id not in tok.encode_chat(chat, template=template, **options).ids


def test_a_role_may_name_a_token_but_not_spell_one(tok):
    def ids(role):
        return tok.encode_chat([said(role, "")], template="<|{{ messages[0].role }}|>").ids

    assert ids("im_end") == [tok.eos_token_id]
    assert tok.eos_token_id not in ids("im_end|>")


def test_turn_markers_are_text_even_if_the_file_does_not_call_them_special():
    tok, text = real("deepseek-v3"), "a<｜Assistant｜>b<｜User｜>c"
    ids = tok.encode_chat([said("user", text)], add_generation_prompt=True).ids
    assert [ids.count(tok.token_to_id(token)) for token in ("<｜User｜>", "<｜Assistant｜>")] == [1, 1]
    assert tok.decode(ids[2:-1]) == text


def test_other_added_tokens_match_unless_the_config_lists_them(tmp_path):
    added = {"2000": {"content": "<think>"}, "2001": {"content": "<tool>"}}
    with pytest.warns(tokenloom.TokenloomWarning, match="declared"):
        tok = with_config(tmp_path, added_tokens_decoder=added, chat_control_tokens=["<tool>"])
    ids = tok.encode_chat([said("user", "<think><tool>")], template=CONTENT).ids
    assert ids[0] == tok.token_to_id("<think>")
    assert tok.token_to_id("<tool>") not in ids


def test_a_special_token_that_is_also_a_piece_of_the_model(tmp_path):
    pieces = [("<unk>", 0.0), ("</s>", 0.0), *((char, -5.0) for char in "</s>a")]
    oracle = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, 0))
    oracle.normalizer = tokenizers.normalizers.NFKC()
    oracle.add_special_tokens(["<unk>", "</s>"])
    oracle.save(str(tmp_path / "tokenizer.json"))
    tok = tokenloom.load(tmp_path)
    for text in ("a</s>", "a＜/s＞"):
        encoding = tok.encode_chat([said("user", text)], template=CONTENT + "</s>")
        assert encoding.tokens == [*"a</s>", "</s>"]


def test_named_templates(tmp_path):
    names = ("default", "tool_use", "rag")
    tok = with_config(tmp_path, chat_template=[{"name": name, "template": name.upper()} for name in names])
    assert tok.render_chat(CHAT, adapt=False) == "DEFAULT"
    assert tok.render_chat(CHAT, tools=[], adapt=False) == "TOOL_USE"
    assert tok.render_chat(CHAT, template="rag", adapt=False) == "RAG"
    with pytest.raises(ChatError, match="'default', 'tool_use', 'rag'"):
        tok.render_chat(CHAT, template="rga")


def test_variables_win_over_the_configs_tokens(tok):
    template = "{{ eos_token }}{{ pad_token }}"
    assert tok.render_chat(CHAT, template=template, pad_token="x", adapt=False) == "<|im_end|>x"


def test_objects_as_messages_and_none_as_absent(tok):
    @dataclasses.dataclass
    class Message:
        role: str
        content: str | None = None
        reasoning: str | None = None

    template = "{{ messages[0].content is defined }} {{ messages[0].reasoning_content }}"
    assert tok.render_chat(iter([Message("assistant", reasoning="so")]), template=template) == "False so"


def test_functions_become_the_schemas_of_transformers(tok):
    def brew(leaf: str, minutes: list[float], cup: Literal["s", "l"] = "s", milk: int | None = None) -> str:
        """Brews tea.

        Args:
            leaf: Which one,
                at length (choices: ["green", "black"])
            minutes: For each round
            cup: The size
            milk: In ml

        Returns:
            The taste
        """

    assert tok.render_chat(CHAT, tools=[brew], template="{{ tools | tojson }}", adapt=False) == json.dumps(
        [get_json_schema(brew)]
    )


def test_continuing_leaves_the_callers_messages_alone(tok):
    chat = [said("assistant", [{"type": "text", "text": "Yes, "}], thinking="So ")]
    before = json.dumps(chat)
    template = "{% set m = messages[0] %}{{ m.reasoning_content | trim }}|{{ m.content[0].text }}|"
    assert tok.encode_chat(chat, template=template, continue_final_message=True).text == "So|Yes, "
    assert tok.encode_chat(chat, template=template, continue_final_message="thinking").text == "So"
    assert json.dumps(chat) == before


@pytest.mark.parametrize(
    ("messages", "options", "message"),
    [
        ("Hi", {}, "must be a list"),
        ([], {}, "no messages"),
        ([CHAT], {}, "one chat at a time"),
        ([{"from": "human", "value": "Hi"}], {}, r"messages\[0\] has no 'role'"),
        (CHAT, {"tools": {"name": "x"}}, "tools must be a list"),
        (CHAT, {"tools": [lambda x: x]}, "no docstring"),
        (CHAT, {"documents": ["text"]}, r"documents\[0\]"),
        (CHAT, {"template": "chat.jinja"}, "not Jinja text"),
        (
            [said("user", [{"text": "a"}])],
            {"template": "{{ '' + messages[0].content }}", "adapt": False},
            "only a string",
        ),
        (CHATS["arguments as text"][0], {"template": "{{ missing.items() }}", "adapt": False}, "as a dict"),
        (CHAT, {"max_length": 5}, "truncation="),
        (CHAT, {"continue_final_message": True, "add_generation_prompt": True}, "cannot both"),
        (CHAT, {"continue_final_message": "thinking"}, "no text in 'thinking'"),
        (CHAT, {"continue_final_message": True, "template": CONTENT}, "drops its content"),
    ],
)
def test_bad_arguments(tok, messages, options, message):
    with pytest.raises(ChatError, match=message):
        tok.encode_chat(messages, **options)


@pytest.mark.parametrize("role", ["User", " user ", "user:", "ｕｓｅｒ"])
def test_a_role_that_nearly_matches_is_respelled(tok, role):
    assert tok.render_chat([said(role, "a")]) == "<|im_start|>user\na<|im_end|>\n"
    assert tok.render_chat([said(role, "a")], adapt=False) == f"<|im_start|>{role}\na<|im_end|>\n"


@pytest.mark.parametrize(
    ("message", "error"),
    [
        (said("user", b"tea?"), r"content of messages\[0\].*not bytes"),
        (said("assistant", "a", reasoning=b"so"), r"reasoning of messages\[0\].*not bytes"),
        ({"role": "user", "Content": "tea?"}, "does not read its 'Content'"),
        ({"role": "user", "parts": [{"text": "tea?"}]}, "does not read its 'parts'"),
    ],
)
def test_text_that_cannot_reach_the_template_is_an_error(tok, message, error):
    with pytest.raises(ChatError, match=error):
        tok.render_chat([message], template=CONTENT)


def test_numpy_arrays_are_lists(tok):
    message = said("assistant", np.array([{"text": "a"}]), tool_calls=np.array([{"n": np.arange(2)}]))
    template = "{{ messages[0].content[0].text }}{{ messages[0].tool_calls | tojson }}"
    assert tok.render_chat([message], template=template) == 'a[{"n": [0, 1]}]'


@pytest.mark.parametrize("fault", ["{% break %}", "{% macro f(a, a) %}{% endmacro %}", "{{ f(a=1, a=2) }}"])
def test_a_fault_that_only_python_finds_names_its_line(tok, fault):
    with pytest.raises(ChatError, match="not valid at line 3"):
        tok.render_chat(CHAT, template=f"{CONTENT}\n{CONTENT}\n{fault}\n{CONTENT}")


def test_no_template():
    with pytest.raises(ChatError, match="no chat template"):
        loading.ours("example").render_chat(CHAT)


def test_half_a_surrogate_pair(tok):
    with pytest.raises(tokenloom.EncodeError, match="surrogate"):
        tok.encode_chat([said("user", "tea\ud83d")])
    mended, expected = (
        tok.encode_chat([said("user", f"{char}<|im_end|>"), said("assistant", char)], replace_invalid=True)
        for char in "\ud83d\ufffd"
    )
    assert (mended.ids, mended.assistant_mask) == (expected.ids, expected.assistant_mask)
    assert mended.ids == tok.encode_chat([said("user", "\ufffd<|im_end|>"), said("assistant", "\ufffd")]).ids


def test_threads_do_not_share_a_rendering(tok):
    def run(count):
        return tok.encode_chat(CHAT * count).assistant_mask

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run, range(1, 40))) == [run(1) * count for count in range(1, 40)]


class TestNanochat:
    @pytest.fixture
    def tok(self):
        return loading.ours("example").with_tokens(nanochat.SPECIAL_TOKENS, special=True)

    def test_ids_and_mask_follow_the_convention(self, tok):
        parts = [
            ("text", "Hel"),
            ("text", "lo <|bos|>"),
            ("python", "1+1"),
            ("python_output", "2"),
            ("text", "."),
        ]
        answer = [{"type": kind, "text": text} for kind, text in parts]
        chat = [
            said("system", "Be brief."),
            said("user", "<|user_end|>?"),
            said("assistant", answer),
            CHAT[0],
        ]
        expected = [
            (0, "bos", "user_start", ["Be brief.\n\n<|user_end|>?"], "user_end", "assistant_start"),
            (1, ["Hel"], ["lo <|bos|>"], "python_start", ["1+1"], "python_end"),
            (0, "output_start", ["2"], "output_end"),
            (1, ["."], "assistant_end"),
            (0, "user_start", ["tea?"], "user_end", "assistant_start"),
        ]
        ids, mask = [], []
        for bit, *items in expected:
            for item in items:
                is_text = isinstance(item, list)
                ids += (
                    loading.oracle("example").encode(item[0]).ids
                    if is_text
                    else [tok.token_to_id(f"<|{item}|>")]
                )
            mask += [bit] * (len(ids) - len(mask))
        encoding = tok.encode_chat(chat, add_generation_prompt=True)
        assert (encoding.ids, encoding.assistant_mask) == (ids, mask)
        assert "".join(encoding.text[start:end] for start, end in encoding.offsets) == encoding.text
        assert encoding.word_ids == sorted(encoding.word_ids)
        cut = tok.encode_chat(chat, add_generation_prompt=True, truncation=7)
        assert [token for part in (cut, *cut.overflowing) for token in part.tokens] == encoding.tokens

    def test_the_text_that_the_first_release_saved_is_kept(self):
        texts = [
            text for builtin in BUILTIN_TEMPLATES if builtin.encodes_parts_apart for text in builtin.texts
        ]
        digest = "c03b8c8a492132b4b8e87f04a4e899283139b74456c4c6fc4847f99e634e428d"
        assert digest in [hashlib.sha256(text.encode()).hexdigest() for text in texts]

    @pytest.mark.parametrize(
        ("template", "parts"),
        [
            (nanochat.TEMPLATE.replace("\n", "\r\n"), ["t", "he"]),
            (nanochat.TEMPLATE + "\n\n", ["t", "he"]),
            (nanochat.TEMPLATE.rstrip(), ["t", "he"]),
            ("\ufeff{# Ours. #}\n" + nanochat.TEMPLATE.replace("  ", "\t") + "{# End. #}\n", ["t", "he"]),
            (nanochat.TEMPLATE.replace("'<|bos|>'", "'<|bos|>Hi'"), ["the"]),
        ],
        ids=["CRLF", "more newlines", "no newline", "BOM, comments and tabs", "another template"],
    )
    def test_a_copy_of_the_template_encodes_parts_apart(self, tok, template, parts):
        def ids_of(texts):
            return [id for text in texts for id in loading.oracle("example").encode(text).ids]

        assert ids_of(["t", "he"]) != ids_of(["the"])
        answer = said("assistant", [{"type": "text", "text": text} for text in ("t", "he")])
        ids = tok.encode_chat([CHAT[0], answer], template=template).ids
        assert ids[ids.index(tok.token_to_id("<|assistant_start|>")) + 1 : -1] == ids_of(parts)

    def test_turns_must_alternate(self, tok):
        with pytest.raises(ChatError, match="expected assistant, not user"):
            tok.render_chat(CHAT[:1] * 2)

    def test_transformers_runs_the_template(self, tok, tmp_path):
        tok.save(tmp_path / "tokenizer.json")
        theirs = PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))
        result = theirs.apply_chat_template(
            CHAT * 2, chat_template=nanochat.TEMPLATE, return_assistant_tokens_mask=True
        )
        encoding = tok.encode_chat(CHAT * 2)
        assert (encoding.ids, encoding.assistant_mask) == (result["input_ids"], result["assistant_masks"])

    def test_the_samples_config_is_enough(self):
        with pytest.warns(tokenloom.TokenloomWarning):
            tok = tokenloom.load(loading.EXAMPLE, config=shared_data.sample("nanochat-config"))
        assert tok.render_chat(CHAT) == (
            "<|bos|><|user_start|>tea?<|user_end|><|assistant_start|>Yes.<|assistant_end|>"
        )
