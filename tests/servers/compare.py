"""Installs vLLM and SGLang, and compares their ids and streamed text with TOKENLOOM_ENABLE on and off."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import shared_data
from tests.servers import install, running

OFF, ON = {}, {"TOKENLOOM_ENABLE": "1"}
_TAKEN = "tokenloom runs the tokenizer"


def chat_of(texts):
    roles = ("user", "assistant")
    turns = [{"role": roles[index % 2], "content": text} for index, text in enumerate(texts)]
    return turns[: len(turns) - 1 + len(turns) % 2]


def vllm_answers(server, texts):
    ids = [server.post("/tokenize", prompt=text)["tokens"] for text in texts]
    chats = [*(chat_of(texts[at : at + 3]) for at in range(0, len(texts), 3)), chat_of(texts)]
    return {
        "tokenize": ids,
        "detokenize": [server.post("/detokenize", tokens=row)["prompt"] for row in ids],
        "chats": [server.post("/v1/chat/completions/render", messages=chat)["token_ids"] for chat in chats],
    }


def vllm_streams(environment, model, texts, switches):
    source, output = model / "texts", model / "streams"
    source.write_text(json.dumps(texts))
    command = [environment / "bin/python", "-m", "tests.servers.vllm_streams", model, source, output]
    subprocess.run(command, cwd=install.ROOT, env=running.variables(**switches), check=True)
    result = json.loads(output.read_text())
    assert result["modules"] == ["tokenloom" if switches else "vllm"], result["modules"]
    return result["streams"]


def sglang_answers(server, texts):
    # Random weights say the same word over and over unless they are penalized for it.
    sampling = {"temperature": 0, "frequency_penalty": 2.0}

    def generation(text):
        options = sampling | {"max_new_tokens": 32, "ignore_eos": True}
        events = server.post("/generate", text=text[:300], sampling_params=options, stream=True)
        return [events[-1]["meta_info"]["prompt_tokens"], events[-1]["output_ids"], events[-1]["text"]]

    def chat(text):
        options = sampling | {"max_tokens": 32, "stream": True, "stream_options": {"include_usage": True}}
        events = server.post("/v1/chat/completions", model="", messages=chat_of([text[:300]]), **options)
        deltas = [choice["delta"].get("content") or "" for event in events for choice in event["choices"]]
        return [events[-1]["usage"]["prompt_tokens"], "".join(deltas)]

    ids = [server.post("/tokenize", model="", prompt=text)["tokens"] for text in texts]
    return {
        "tokenize": ids,
        "detokenize": [server.post("/detokenize", model="", tokens=row)["text"] for row in ids],
        "streams": list(map(generation, texts[::20])),
        "streamed chats": list(map(chat, texts[::40])),
    }


def answers(name, environment, model, texts, switches):
    with running.Server(name, environment, model, model / "log", **switches) as server:
        result = (vllm_answers if name == "vllm" else sglang_answers)(server.wait(), texts)
    log = server.log.read_text()
    assert (_TAKEN in log) == bool(switches) and "tokenloom leaves" not in log, log[-3000:]
    if name == "vllm":
        result["streams"] = vllm_streams(environment, model, texts, switches)
    return result


def compare(name, environment, tokenizer, texts):
    """Prints a line for each kind of answer, and tells whether all are equal."""
    with tempfile.TemporaryDirectory() as temporary:
        model = running.make_model(name, shared_data.zoo(tokenizer), Path(temporary, "model"))
        off, on = (answers(name, environment, model, texts, switches) for switches in (OFF, ON))
    for kind, expected in off.items():
        unequal = [pair for pair in zip(expected, on[kind], strict=True) if pair[0] != pair[1]]
        title = f"{name} {install.version(environment, name)}, {tokenizer}, {kind}"
        print(f"{title}: {len(expected) - len(unequal)} of {len(expected)} equal", flush=True)
        for stock, ours in unequal[:3]:
            print(f"  off {stock!r:.600}\n  on  {ours!r:.600}")
    return off == on


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.servers.compare", description=__doc__)
    parser.add_argument("--servers", nargs="+", default=["vllm", "sglang"], help="such as vllm==0.33.0")
    parser.add_argument("--tokenizers", nargs="+", default=["qwen3", "mistral"], help="of the shared data")
    parser.add_argument("--folder", type=Path, default=install.ROOT / "build/servers", help="for 9 GB")
    parser.add_argument("--uv", default="uv", help="the installer's program")
    parser.add_argument("--torch", default="torch", help="a requirement or a wheel, for vLLM")
    parser.add_argument("--installed", action="store_true", help="install nothing")
    options = parser.parse_args()
    environments = {server: options.folder.absolute() / server for server in options.servers}
    if not options.installed:
        wheel = install.build_wheel(options.folder / "wheel", options.uv)
        for server, environment in environments.items():
            install.install(server, environment, wheel, options.uv, options.torch)
    running.isolate("tests.servers.compare", *sys.argv[1:], "--installed")

    texts = [text[:2000] for text in shared_data.tricky_texts() if text.strip()]
    texts += [text[:2000] for corpus in shared_data.CORPORA for text in shared_data.corpus_slice(corpus)]
    results = [
        compare(server.partition("==")[0], environment, tokenizer, texts)
        for server, environment in environments.items()
        for tokenizer in options.tokenizers
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
