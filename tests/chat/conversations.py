"""Model-written chats of every shape. Each text has a word that tells who said it: see `SPEAKER`."""

import json
import re

SPEAKER = re.compile(r"(Mine|Theirs)\d+")
"""`Mine` is in all that the assistant writes, and `Theirs` in all else."""

SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def _call(number, as_text=False):
    arguments = {"city": f"Mine{number} é", "days": 2}
    function = {"name": "weather", "arguments": json.dumps(arguments) if as_text else arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def _result(number):
    return said("tool", f"Theirs{number} degrees", name="weather", tool_call_id=f"call0000{number}")


def _parts(*texts):
    return [{"type": "text", "text": text} for text in texts]


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "weather",
            "description": "Theirs90 forecast",
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "Theirs91 <place> & 'more'"},
                    "days": {"type": "integer", "description": "How many"},
                },
                "required": ["city"],
            },
        },
    }
]
_SYSTEM = said("system", "Theirs0 rules.")
_ONE = [said("user", "Theirs1 tea?"), said("assistant", "Mine1 yes.")]
_TWO = [*_ONE, said("user", "Theirs2 緑茶?"), said("assistant", "Mine2 too.")]
_THOUGHT = [
    said("assistant", f"Mine{number} so.", reasoning_content=f"Mine{number + 5} because") for number in (1, 2)
]
_INLINE = [said("assistant", f"<think>\nMine{n + 5} because\n</think>\n\nMine{n} so.") for n in (1, 2)]
_DOCUMENTS = [{"title": "Theirs80 title", "text": "Theirs81 text"}]


def _with_calls(*calls, content="", **fields):
    results = [_result(int(call["id"][-1])) for call in calls]
    return [_ONE[0], said("assistant", content, tool_calls=list(calls), **fields), *results, _ONE[1]]


CHATS = {
    "one turn": (_ONE, {}),
    "system and two turns": ([_SYSTEM, *_TWO], {}),
    "prompt": (_TWO[:3], {"add_generation_prompt": True}),
    "ends with the user": (_TWO[:3], {}),
    "list content": ([said(turn["role"], _parts(turn["content"])) for turn in _TWO], {}),
    "white space": ([said(turn["role"], f"\n {turn['content']}\n\n") for turn in _TWO], {}),
    "reasoning": ([_TWO[0], _THOUGHT[0], _TWO[2], _THOUGHT[1]], {}),
    "reasoning in the content": ([_TWO[0], _INLINE[0], _TWO[2], _INLINE[1]], {}),
    "thinking off": (_TWO, {"enable_thinking": False}),
    "thinking on": ([_TWO[0], _THOUGHT[0], _TWO[2], _THOUGHT[1]], {"enable_thinking": True}),
    "tools unused": ([_SYSTEM, *_TWO], {"tools": TOOLS}),
    "call": (_with_calls(_call(3))[:2], {"tools": TOOLS}),
    "call and prompt": (_with_calls(_call(3))[:3], {"tools": TOOLS, "add_generation_prompt": True}),
    "call and answer": (_with_calls(_call(3), content=None), {"tools": TOOLS}),
    "two calls": ([*_with_calls(_call(3), _call(4), content="Mine5 wait."), *_TWO[2:]], {"tools": TOOLS}),
    "reasoned call": (_with_calls(_call(3), reasoning_content="Mine6 because"), {"tools": TOOLS}),
    "arguments as text": (_with_calls(_call(3, as_text=True)), {"tools": TOOLS}),
    "two rounds of calls": (
        [*_with_calls(_call(3)), _TWO[2], *_with_calls(_call(4))[1:]],
        {"tools": TOOLS},
    ),
    "call after call": ([*_with_calls(_call(3))[:3], *_with_calls(_call(4))[1:]], {"tools": TOOLS}),
    "empty answer": ([_ONE[0], said("assistant", ""), *_TWO[2:]], {}),
    "answer first": (_TWO[1:], {}),
    "two answers in a row": ([*_ONE, _TWO[3]], {}),
    "answer and prompt": (_TWO, {"add_generation_prompt": True}),
    "named speakers": ([turn | {"name": "Kim"} for turn in _TWO], {}),
    "documents": (_TWO, {"documents": _DOCUMENTS}),
    "variables": (_TWO, {"functions": json.dumps(TOOLS), "datetime": "1 May"}),
    "continued": (_TWO, {"continue_final_message": True}),
}
