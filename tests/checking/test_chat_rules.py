"""One healthy template, broken in one way at a time."""

import json

import pytest

import tokenloom
from tests.checking.files import added, codes, config, framed, healthy, id_of, only, oracle, read, table

EOS, START = id_of(healthy(), "</s>"), id_of(healthy(), "<pad>") + 1
END = START + 1

TOOLS = "{% if tools %}{{ tools | tojson }}{% endif %}"
TEXT = "{{ m.content if m.content is string else m.content | map(attribute='text') | join }}"
CALLS = "{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}"
HEADER = "{{ '<|im_start|>assistant\\n' }}"
PROMPT = "{% if add_generation_prompt %}" + HEADER + "{% endif %}"
LOOP = "{% for m in messages %}"
TEMPLATE = f"{TOOLS}{LOOP}<|im_start|>{{{{ m.role }}}}\n{TEXT}{CALLS}<|im_end|>\n{{% endfor %}}{PROMPT}"


def _document(**flags):
    document = healthy()
    document["added_tokens"] += [added(START, "<|im_start|>"), added(END, "<|im_end|>", **flags)]
    return document


@pytest.fixture
def model(folder):
    def model(template=TEMPLATE, document=None, eos="<|im_end|>", **others):
        settings = config(eos_token=eos, chat_template=template)
        return folder(document or _document(), tokenizer_config=settings, **others)

    return model


def test_the_template_is_healthy(model):
    assert codes(model()) == []


@pytest.mark.parametrize(
    ("old", "new", "code", "severity"),
    [
        ("{% endfor %}{% if", "{% if", "chat-template-fails", "error"),
        (LOOP, "{{ absent.field }}" + LOOP, "chat-template-fails", "warning"),
        (LOOP, "{% for m in messages if m.role != 'system' %}", "chat-drops-message", "warning"),
        (TEXT, "{{ m.content if m.content is string }}", "chat-drops-message", "note"),
        (TOOLS, "", "chat-drops-tools", "warning"),
        (CALLS, "", "chat-drops-tools", "warning"),
        (LOOP, "{% for m in messages if m.role != 'tool' %}", "chat-drops-tools", "warning"),
        (TEXT, "{{ m.content }}", "chat-prints-python", "note"),
        ("call.function | tojson", "call.function.arguments", "chat-prints-python", "warning"),
        ("tools | tojson", "tools", "chat-prints-python", "note"),
        (PROMPT, "", "chat-ignores-generation-prompt", "warning"),
        (PROMPT, HEADER, "chat-ignores-generation-prompt", "warning"),
        ("<|im_start|>", "<|turn|>", "chat-token-missing", "warning"),
        (TOOLS, "<s>{{ bos_token }}" + TOOLS, "doubled-bos", "warning"),
    ],
)
def test_a_broken_template(model, old, new, code, severity):
    finding = only(model(TEMPLATE.replace(old, new)))
    assert (finding.code, finding.severity, finding.path) == (code, severity, "$.chat_template")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LOOP, LOOP + "{% if m.role == 'system' %}{{ raise_exception('No.') }}{% endif %}"),
        (TOOLS, "{% if tools %}{{ raise_exception('No tools.') }}{% endif %}"),
        (TEXT, "{% for part in m.content %}{{ part.text or part }}{% endfor %}"),
        (TEXT, "{{ m.content if m.role == 'tool' else m.content[0].text }}"),
        (TOOLS, "{{ bos_token }}" + TOOLS),
    ],
    ids=["refuses a role", "refuses tools", "loops over parts", "needs parts", "writes BOS once"],
)
def test_a_near_miss(model, old, new):
    assert codes(model(TEMPLATE.replace(old, new))) == []


def test_a_format_without_a_header_needs_no_generation_prompt(model):
    turn = "{% if m.role == 'assistant' %} X</s>{% else %}[INST] X [/INST]{% endif %}".replace(
        "X", TEXT + CALLS
    )
    assert codes(model(TOOLS + LOOP + turn + "{% endfor %}", eos="</s>")) == []


def test_a_template_that_knows_no_tools_gets_a_note(model):
    finding = only(model(TEMPLATE.replace(TOOLS, "").replace(CALLS, "")))
    assert (finding.code, finding.severity) == ("chat-drops-tools", "note")


def test_tools_are_tried_on_the_template_for_them(model):
    plain = TEMPLATE.replace(TOOLS, "").replace(CALLS, "")
    assert codes(model({"default": plain, "tool_use": TEMPLATE})) == []


def test_the_example_is_a_chat_that_shows_it(model):
    place = model(None)
    (place / "chat_template.jinja").write_text(TEMPLATE.replace(TEXT, "{{ m.content }}"))
    finding = only(place)
    assert finding.file == str(place / "chat_template.jinja")
    assert "[{'type'" in tokenloom.load(place).render_chat(json.loads(finding.example), adapt=False)


def test_a_template_is_tried_without_a_vocabulary(folder):
    settings = config(chat_template=TEMPLATE.replace(PROMPT, ""))
    settings["added_tokens_decoder"] = table(*_document()["added_tokens"])
    assert codes(folder(tokenizer_config=settings)) == [
        "chat-ignores-generation-prompt",
        "no-vocabulary",
        "turn-end-not-eos",
    ]


def test_bos_from_both_the_template_and_the_post_processor(model):
    document = framed(_document(), "<s> $A")
    assert codes(model(document=document)) == []
    assert codes(model("{{ bos_token }}" + TEMPLATE, document)) == ["chat-doubles-bos"]


def test_a_flag_that_eats_the_templates_newline(model):
    document = _document(rstrip=True)
    finding = only(model(document=document))
    assert finding.code == "chat-loses-newline"
    assert (finding.example, oracle(document).encode(finding.example).ids) == ("<|im_end|>\n", [END])
    assert codes(model(TEMPLATE.replace("<|im_end|>\n", "<|im_end|>"), document)) == []


@pytest.mark.parametrize(
    ("eos", "others", "special"),
    [
        ("</s>", {}, True),
        ("</s>", {}, False),
        ("</s>", {"config": {"eos_token_id": EOS}}, True),
        ("<|im_end|>", {"generation_config": {"eos_token_id": EOS, "top_k": 5}}, True),
    ],
)
def test_the_stop_list_is_extended(model, tmp_path, eos, others, special):
    place = model(document=_document(special=special), eos=eos, **others)
    assert (only(place).code, only(place).repair) == ("turn-end-not-eos", "safe")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    kept = others.get("generation_config", {})
    assert read(tmp_path / "out", "generation_config") == kept | {"eos_token_id": [EOS, END]}


def test_eos_after_the_last_turn_stops_nothing(model):
    closing = PROMPT.replace("{% endif %}", "{% else %}{{ eos_token }}{% endif %}")
    assert codes(model(TEMPLATE.replace(PROMPT, closing), eos="</s>")) == ["turn-end-not-eos"]


def test_a_model_that_stops_by_its_generation_config(model):
    assert codes(model(eos="</s>", generation_config={"eos_token_id": [EOS, END]})) == []


def test_without_a_template_a_base_model_may_stop_at_the_end_of_a_text(model):
    assert codes(model(None, eos="</s>")) == ["no-chat-template"]
    assert codes(model(None, eos="<s>")) == ["no-chat-template", "turn-end-not-eos"]
    assert codes(model(None, healthy(), eos="<s>")) == []


def test_padding_with_eos_is_a_warning_for_a_chat_model(model):
    finding = only(model(eos="<pad>", generation_config={"eos_token_id": END}))
    assert (finding.code, finding.severity) == ("pad-is-eos", "warning")


ANSWER_END = "{% if m.role != 'assistant' %}<|im_end|>{% endif %}"


@pytest.mark.parametrize("header", ["{role}\\n", "model\\n", "assistant", "assistant\\n\\n", "assistant: "])
def test_a_prompt_unlike_the_header_of_answers(model, header):
    finding = only(model(TEMPLATE.replace("assistant\\n", header)))
    assert (finding.code, finding.severity) == ("chat-prompt-differs", "warning")


@pytest.mark.parametrize("start", ["<think>\\n", "<think></think>", "Sure, "])
def test_a_prompt_may_go_on_into_the_answer(model, start):
    assert codes(model(TEMPLATE.replace("assistant\\n", f"assistant\\n{start}"))) == []


@pytest.mark.parametrize(
    ("closer", "severity", "repair"),
    [
        (ANSWER_END, "warning", None),
        ("", "warning", "opt-in"),
        ("{% if m.role != 'assistant' or not loop.last %}<|im_end|>{% endif %}", "note", None),
    ],
)
def test_answers_that_are_not_closed(model, closer, severity, repair):
    finding = only(model(TEMPLATE.replace("<|im_end|>", closer)))
    assert (finding.code, finding.severity, finding.repair) == ("chat-answer-not-closed", severity, repair)


def test_a_model_may_end_its_turn_by_opening_the_next(model):
    assert codes(model(TEMPLATE.replace("<|im_end|>", ""), generation_config={"eos_token_id": START})) == []


def test_a_tool_call_with_an_end_of_its_own(model, tmp_path):
    document = _document()
    document["added_tokens"].append(added(END + 1, "<|call|>"))
    template = TEMPLATE.replace("<|im_end|>", "{{ '<|call|>' if m.tool_calls else '<|im_end|>' }}")
    place = model(template, document)
    assert (only(place).code, only(place).repair) == ("call-end-not-eos", "safe")
    assert tokenloom.load(place).render_chat(**json.loads(only(place).example)).endswith("<|call|>\n")
    assert tokenloom.repair(place, tmp_path / "out").findings == []
    assert read(tmp_path / "out", "generation_config") == {"eos_token_id": [END, END + 1]}
    assert codes(model(TEMPLATE.replace(CALLS, CALLS + "{{ '<|call|>' if m.tool_calls }}"), document)) == []


def test_a_pad_token_that_marks_turns(folder, tmp_path):
    settings = config(eos_token="<|im_end|>", pad_token="<|im_start|>", chat_template=TEMPLATE)
    place = folder(_document(), tokenizer_config=settings)
    assert only(place).code == "pad-is-turn-marker"
    assert tokenloom.repair(place, tmp_path / "out", fix="pad-is-turn-marker").findings == []
    assert read(tmp_path / "out", "tokenizer_config")["pad_token"] == "<pad>"


@pytest.mark.parametrize("name", ["chat_template.jinja", "chat_template.json"])
def test_two_templates_that_disagree(model, tmp_path, name):
    place = model()
    for template, expected in [(TEMPLATE + "\n", []), ("Hi. " + TEMPLATE, ["conflicting-chat-templates"])]:
        (place / name).write_text(json.dumps({"chat_template": template}) if "json" in name else template)
        assert codes(place) == expected
    assert (only(place).severity, "Hi. " in only(place).observed) == ("warning", True)
    assert [finding.code for finding in tokenloom.repair(place, tmp_path / "same").findings] == expected
    assert tokenloom.repair(place, tmp_path / "out", fix=expected).findings == []
