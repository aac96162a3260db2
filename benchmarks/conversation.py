"""Conversations beside `renderers` 0.1.12, which must be installed: python -m benchmarks.conversation PART

`times`: the CPU time of one turn of a tool loop, which parses the reply and appends it and a result.
`ids`: whether both append the same ids. `templates`: scripted loops through every real template.
"""

import argparse
import functools
import importlib.metadata
import io
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import tokenizers
import transformers

import tokenloom
from benchmarks import tables
from tests import loading, shared_data
from tests.chat import agent_loops, survey
from tests.chat.conversations import TOOLS, said

TURNS = 200
ROUNDS = 7
RESULT_CHARS = 400
# Each renderer's template, and the zoo's vocabulary for it. The example's stands in for one that it lacks.
# gpt-oss is missing because its renderer downloads a vocabulary.
FAMILIES = {
    "qwen3": ("trl-qwen3", "qwen3"),
    "llama-3": ("trl-llama3_2", "llama3"),
    "qwen3.5": ("trl-qwen3_5_think", None),
    "qwen3.6": ("trl-qwen3_6", None),
    "qwen3.8": ("trl-qwen3_8", None),
    "qwen3-vl": ("trl-qwen3_vl", None),
    "glm-4.5": ("trl-glm4moe", None),
    "glm-5": ("trl-glm5", None),
    "glm-5.1": ("trl-glm5_1", None),
    "glm-5.3": ("trl-glm5_3", None),
    "gemma4": ("trl-gemma4", None),
    "kimi-k2": ("llamacpp-moonshotai-kimi-k2", None),
    "minimax-m2": ("llamacpp-minimax-m2", None),
    "nemotron-3": ("trl-nemotron_3_nano", None),
    "nemotron-3-ultra": ("trl-nemotron_3_ultra", None),
    "nemotron-3.5": ("trl-nemotron_3_5_lightning", None),
    "deepseek-v3": ("zoo-deepseek-v3", "deepseek-v3"),
}
TIMED = ("qwen3", "llama-3")
QUESTION = [said("system", "Be brief."), said("user", "Which tea?")]


def pair_for(family):
    """Our tokenizer and their renderer, on one vocabulary that has the tokens which the renderer names."""
    import renderers

    name, vocabulary = FAMILIES[family]
    config = renderers.configs.config_from_name(family).model_copy(update={"thinking_retention": "all"})
    file = shared_data.zoo(vocabulary) / "tokenizer.json" if vocabulary else loading.EXAMPLE
    backend = tokenizers.Tokenizer.from_file(str(file))
    while True:
        theirs = transformers.PreTrainedTokenizerFast(tokenizer_object=backend)
        try:
            renderer = renderers.create_renderer(theirs, config)
            break
        except AssertionError as error:
            backend.add_special_tokens([re.search("'(.+)'", str(error))[1]])
    with tempfile.TemporaryDirectory() as folder:
        backend.save(path := str(Path(folder, "tokenizer.json")))
        ours = tokenloom.load(path)
    eos = ours.id_to_token(renderer.get_stop_token_ids()[0])
    ours = ours.with_config(chat_template=survey.templates()[name], eos_token=eos)
    return ours, renderer


def sampled_by(renderer, message):
    """The ids that their renderer says a model would sample for the message."""
    new = agent_loops.following(message, 0)
    whole = renderer.render([*QUESTION, message, *new], tools=TOOLS)
    last = renderer.render([*QUESTION, message], tools=TOOLS)
    for rendered in (last, whole):
        ids = [id for id, bit in zip(rendered.token_ids, rendered.sampled_mask, strict=True) if bit]
        if ids and ids[-1] in renderer.get_stop_token_ids():
            break
    return ids


def compare_ids():
    rows = []
    for family in FAMILIES:
        counts = Counter()
        tok, renderer = pair_for(family)
        for script, _ in (agent_loops.LOOPS[name] for name in ("reasoning", "reasoned calls")):
            for is_cut in (False, True):
                chat = tok.conversation(QUESTION, tools=TOOLS, bos_token="")
                for turn, message in enumerate(script):
                    prompt, sampled = chat.ids, sampled_by(renderer, message)[: -1 if is_cut else None]
                    chat.add_reply(sampled)
                    chat.add_messages(new := agent_loops.following(message, turn, planted=""))
                    theirs = renderer.bridge_to_next_turn(prompt, sampled, new, tools=TOOLS)
                    outcome = "refused" if theirs is None else theirs.token_ids == chat.ids
                    counts[outcome] += 1
                    if not outcome:
                        for ids in (chat.ids, theirs.token_ids):
                            added = tok.decode(
                                ids[len(prompt) + len(sampled) - 1 :], skip_special_tokens=False
                            )
                            print(family, "cut" if is_cut else "whole", repr(added))
        rows.append([family, *(str(counts[outcome]) for outcome in (True, False, "refused"))])
    return tables.Table(["Renderer", "Turns with equal ids", "With other ids", "Refused by renderers"], rows)


def _our_turns(tok, sampled, results, reads_ids):
    chat = tok.conversation(QUESTION, tools=TOOLS, bos_token="")
    for new in results:
        start = time.thread_time()
        chat.add_reply(sampled)
        chat.add_messages(new)
        assert not reads_ids or chat.ids
        yield time.thread_time() - start


def _their_turns(renderer, sampled, results):
    ids = renderer.render_ids(QUESTION, tools=TOOLS, add_generation_prompt=True)
    for new in results:
        start = time.thread_time()
        renderer.parse_response(sampled, tools=TOOLS, prompt_ids=ids)
        ids = renderer.bridge_to_next_turn(ids, sampled, new, tools=TOOLS).token_ids
        yield time.thread_time() - start


def compare_times():
    rows, corpus = [], "".join(shared_data.corpus_slice("english", count=4000, step=1))
    if len(corpus) < 3 * ROUNDS * TURNS * RESULT_CHARS:
        raise SystemExit("The corpus is too short.")
    for family in TIMED:
        (tok, renderer), text = pair_for(family), io.StringIO(corpus)
        sampled = sampled_by(renderer, agent_loops.calling(1, reasoning_content="Let me see."))
        runs = {
            "tokenloom": functools.partial(_our_turns, tok, reads_ids=False),
            "tokenloom, reading ids": functools.partial(_our_turns, tok, reads_ids=True),
            "renderers": functools.partial(_their_turns, renderer),
        }
        laps = {name: [] for name in runs}
        for _ in range(ROUNDS):
            for name, run in runs.items():
                # No result comes twice, so no cache knows one.
                results = [[said("tool", text.read(RESULT_CHARS))] for _ in range(TURNS)]
                laps[name].append(list(run(sampled, results)))
        for name, times in laps.items():
            early, late = (1e6 * statistics.median(lap[turn] for lap in times) for turn in (1, -1))
            rows.append([family, name, tables.figure(early), tables.figure(late), f"{late / early:.1f}×"])
    return tables.Table(["Family", "Library", "Turn 2, µs", f"Turn {TURNS}, µs", "Growth"], rows)


def play_templates():
    real = (name for name in shared_data.real_input_names("templates") if name.endswith(".jinja"))
    templates = [*survey.templates().values()]
    templates += (shared_data.real_input("templates", name).read_text(encoding="utf-8") for name in real)
    counts = {name: Counter() for name in agent_loops.LOOPS}
    for template in templates:
        tok = survey.pair_for(template)[0]
        for name, (script, tools) in agent_loops.LOOPS.items():
            outcome = agent_loops.play(tok, template, script, tools)
            kind = "Completed" if outcome.turns == len(script) else "Refused by the template"
            counts[name]["Replies not parsed" if outcome.refusal == "unknown-reply-format" else kind] += 1
            counts[name].update({"Turns": outcome.turns, "Equal to the whole chat": outcome.kept})
            counts[name]["Faults"] += len(outcome.faults)
            if outcome.faults:
                print(name, outcome.faults[0])
    header = ["Completed", "Replies not parsed", "Refused by the template", "Turns"]
    header += ["Equal to the whole chat", "Faults"]
    rows = [[name, *(str(count[column]) for column in header)] for name, count in counts.items()]
    return tables.Table(["Loop", *header], rows)


def main():
    parts = {"times": compare_times, "ids": compare_ids, "templates": play_templates}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    part = parser.parse_args().part
    transformers.logging.set_verbosity_error()
    print(table := parts[part]())
    tables.save("conversation", {part: table}, f"renderers {importlib.metadata.version('renderers')}.")


if __name__ == "__main__":
    main()
