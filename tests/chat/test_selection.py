"""What is trained: `train_on`, weights, labels, and the examples that one chat gives."""

import pickle

import pytest

import tokenloom
from tests.chat.conversations import said
from tests.chat.test_mask import CHAT, PROMPT, TURN, marked
from tokenloom import ChatError, Padding
from tokenloom.chat.examples import encode_examples

PLAIN = "{% for m in messages %}" + TURN + "{% endfor %}" + PROMPT
FORGETFUL = PLAIN.replace("{{ m.content }}", "{{ m.reasoning_content if loop.last }}{{ m.content }}")
THOUGHTS = [CHAT[0], CHAT[1] | {"reasoning_content": "B"}, CHAT[2], CHAT[3] | {"reasoning_content": "D"}]


@pytest.fixture(scope="module")
def encode():
    tok = tokenloom.load("example").with_tokens(["<user>", "<assistant>", "<end>"], special=True)
    return lambda messages, **options: tok.encode_chat(messages, **{"template": PLAIN} | options)


def learned(encoding):
    return [part.partition("⟧")[0] for part in marked(encoding).split("⟦")[1:]]


@pytest.mark.parametrize(
    ("train_on", "at", "fields", "expected"),
    [
        ("last", 1, {"weight": 1}, ["d.<end>"]),
        ("assistant", 1, {"weight": 0}, ["d.<end>"]),
        ("assistant", 3, {"loss_weight": 0.0}, ["b.<end>"]),
        ("assistant", 3, {"train": False, "weight": None}, ["b.<end>"]),
        ("assistant", 0, {"train": True}, ["a?<end>", "b.<end>", "d.<end>"]),
        ("all", 2, {"weight": 0}, ["<user>a?<end>\n<assistant>b.<end>\n", "<assistant>d.<end>\n"]),
    ],
)
def test_choosing_messages(encode, train_on, at, fields, expected):
    chat = [message | fields if index == at else message for index, message in enumerate(CHAT)]
    assert learned(encode(chat, train_on=train_on)) == expected


def test_mistaken_choices(encode):
    with pytest.raises(ChatError, match=r"weight of messages\[1\]"):
        encode([CHAT[0], CHAT[1] | {"weight": 0.5}])
    with pytest.raises(ChatError, match="train_on must be"):
        encode(CHAT, train_on="user")


def test_labels_and_indices_follow_truncation_padding_and_pickling(encode):
    whole = encode(CHAT, add_generation_prompt=True)
    sizes = [len(encode([message])) for message in CHAT]
    assert whole.message_indices == [*(at for at, size in enumerate(sizes) for _ in range(size)), None]
    assert whole.labels == [
        id if bit else -100 for id, bit in zip(whole.ids, whole.assistant_mask, strict=True)
    ]
    made = encode(CHAT, add_generation_prompt=True, truncation=12, padding=Padding(14, id=0))
    for cut in (made, pickle.loads(pickle.dumps(made))):
        assert cut.message_indices == [*whole.message_indices[:12], None, None]
        assert cut.labels == [*whole.labels[:12], -100, -100]
        assert cut.overflowing[0].labels[:5] == whole.labels[12:17]


def test_each_reasoning_is_learned_once_where_it_is_written(encode):
    examples = encode_examples(encode, THOUGHTS, template=FORGETFUL)
    assert list(map(learned, examples.encodings)) == [["Bb.<end>"], ["Dd.<end>"]]
    assert examples.dropped_reasoning == 0
    assert len(encode_examples(encode, THOUGHTS, template=FORGETFUL, train_on="last").encodings) == 1


def test_reasoning_that_is_never_written_is_counted(encode):
    examples = encode_examples(encode, THOUGHTS)
    assert (list(map(learned, examples.encodings)), examples.dropped_reasoning) == (
        [["b.<end>", "d.<end>"]],
        2,
    )


@pytest.mark.parametrize(
    ("chat", "options"),
    [(CHAT[:1], {}), ([CHAT[0], said("assistant", "b", weight=0)], {}), (CHAT, {"truncation": 3})],
)
def test_nothing_to_learn(encode, chat, options):
    with pytest.raises(ChatError) as caught:
        encode_examples(encode, chat, **options)
    assert caught.value.code == "nothing-to-learn"
