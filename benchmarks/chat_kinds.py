"""Endless chats of each kind that benchmarks/chat.py times. No made-up text, tool or call recurs."""

import itertools
import json
import random

import tokenloom
from tests import shared_data

DATASETS = {
    "Alpaca": "alpaca_en_demo.json",
    "Preference pairs": "dpo_en_demo.json",
    "Glaive's tool calls": "glaive_toolcall_en_demo.json",
    "Reasoning and tools": "reason_tool_use_demo_50.jsonl",
}


class Writer:
    """Takes its texts from a corpus, one after the other."""

    def __init__(self, corpus):
        self.corpus, self.at, self.rng = corpus, 0, random.Random(0)

    def text(self, length):
        self.at += length
        if self.at > len(self.corpus):
            raise SystemExit("The corpus is too short.")
        return self.corpus[self.at - length : self.at].strip()

    def said(self, role, **fields):
        return {"role": role, "content": self.text(self.rng.randint(40, 600)), **fields}

    def name(self):
        return "".join(self.rng.choices("abcdefghijklmnopqrstuvwxyz", k=8))

    def even(self, length):
        return [{"role": role, "content": self.text(length)} for role in ("user", "assistant") * 10], None

    def turns(self):
        roles = ["system"] * self.rng.randint(0, 1) + ["user", "assistant"] * self.rng.randint(1, 8)
        return list(map(self.said, roles)), None

    def reasoning(self):
        messages, _ = self.turns()
        for message in messages:
            if message["role"] == "assistant":
                message["reasoning_content"] = self.text(400)
        return messages, None

    def parts(self, length=None):
        messages, _ = self.even(length) if length else self.turns()
        return [one | {"content": [{"type": "text", "text": one["content"]}]} for one in messages], None

    def numbered(self, chat):
        """An id that no template reads gives each chat a shape of its own, so that none gets a plan."""
        messages, tools = chat
        return [messages[0] | {"id": self.name()}, *messages[1:]], tools

    def tool(self):
        names = [self.name() for _ in range(self.rng.randint(1, 4))]
        fields = {name: {"type": "string", "description": self.text(40)} for name in names}
        parameters = {"type": "object", "properties": fields, "required": names[:1]}
        function = {"name": self.name(), "description": self.text(80), "parameters": parameters}
        return {"type": "function", "function": function}

    def calls(self, as_openai=False):
        """OpenAI's rows have the arguments as JSON text, and null beside a call."""
        tools, messages = [self.tool() for _ in range(self.rng.randint(1, 4))], []
        for _ in range(self.rng.randint(1, 3)):
            function, id = self.rng.choice(tools)["function"], f"{self.name()}1"
            arguments = {name: self.text(20) for name in function["parameters"]["properties"]}
            arguments = json.dumps(arguments) if as_openai else arguments
            call = {
                "id": id,
                "type": "function",
                "function": {"name": function["name"], "arguments": arguments},
            }
            asks = {"role": "assistant", "content": None if as_openai else "", "tool_calls": [call]}
            messages += [self.said("user"), asks, self.said("tool", tool_call_id=id), self.said("assistant")]
        return messages, tools


def dataset(file):
    """The slice again and again. Each pass changes every text and tool, so that no chat comes twice."""
    text = shared_data.real_input("datasets", file).read_text(encoding="utf-8")
    rows = json.loads(text) if file.endswith(".json") else list(map(json.loads, text.splitlines()))
    for number, chat in enumerate(itertools.cycle(map(tokenloom.to_chat, rows))):
        messages, tools = json.loads(json.dumps([chat["messages"], chat["tools"]]))
        for message in messages:
            message["content"] += f" {number}" if message["content"] else ""
        for tool in tools or ():
            tool["function"]["description"] += f" {number}"
        yield messages, tools


def kinds(corpus):
    """By name: an iterator of messages with their tools."""
    writer = Writer(corpus)
    made_up = {
        **{f"20 turns of {n:,} characters": lambda n=n: writer.even(n) for n in (60, 400, 2000)},
        "20 turns of parts": lambda: writer.parts(60),
        "2 to 17 turns": writer.turns,
        "Reasoning": writer.reasoning,
        "Parts": writer.parts,
        "Tool calls": writer.calls,
        "OpenAI's tool calls": lambda: writer.calls(as_openai=True),
        "First of its shape": lambda: writer.numbered(writer.turns()),
        "Parts, first of its shape": lambda: writer.numbered(writer.parts()),
    }
    found = {name: iter(make, None) for name, make in made_up.items()}
    return found | {name: dataset(file) for name, file in DATASETS.items()}
