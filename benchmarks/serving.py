"""CPU time per chat request in vLLM's real front end. Writes results/serving-VERSION.

`make servers` installs the environment. The servers run side by side and take each request in turn.
"""

import argparse
import contextlib
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tokenloom
from benchmarks import lap
from benchmarks.tables import Table, figure, save
from benchmarks.workspace import Workspace, add_location_options, some_of
from tests.servers import install, running
from tests.servers.compare import chat_of

ENGINES = {
    "stock": {},
    "tokenloom": {"TOKENLOOM_ENABLE": "1"},
    "fastokens": {"VLLM_USE_FASTOKENS": "1", "FASTOKENS_SEGMENT_CACHE": "256"},
}
# The tokens and the messages of a chat, and the requests that are timed.
SIZES = [(1_000, 5, 100), (100_000, 101, 9)]
WARM_UPS = 2


def messages_of(texts, tokenizer, tokens):
    for text in texts:
        ids = tokenizer.encode(text).ids
        yield from (tokenizer.decode(ids[at : at + tokens]) for at in range(0, len(ids) - tokens, tokens))


def new_chats(messages, count):
    while True:
        yield chat_of([next(messages) for _ in range(count)])


def growing_chats(messages, count):
    """An agent's turns: two messages are new in each. The oldest two go, so that the size stays."""
    texts = [next(messages) for _ in range(count)]
    while True:
        yield chat_of(texts)
        texts = [*texts[2:], next(messages), next(messages)]


def timed(server, chat):
    clock = ~server.process.pid << 3 | 2  # Linux's clock for the CPU time of all threads of a process.
    start = time.clock_gettime(clock)
    ids = server.post("/v1/chat/completions/render", messages=chat)["token_ids"]
    time.sleep(0.005)  # It frees the request after answering.
    return time.clock_gettime(clock) - start, ids


def medians(servers, chats, requests):
    seconds = {engine: [] for engine in servers}
    for chat in itertools.islice(chats, WARM_UPS + requests):
        answers = {engine: timed(server, chat) for engine, server in servers.items()}
        for engine, (took, ids) in answers.items():
            if ids != answers["stock"][1]:
                sys.exit(f"{engine} gave other ids.")
            seconds[engine].append(took)
    return {engine: statistics.median(each[WARM_UPS:]) for engine, each in seconds.items()}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.serving", description=__doc__)
    parser.add_argument("--environment", type=Path, default=install.ROOT / "build/servers/vllm")
    parser.add_argument("--engines", **some_of(ENGINES))
    add_location_options(parser)
    options = parser.parse_args()
    running.isolate("benchmarks.serving", *sys.argv[1:])
    workspace, environment = Workspace(options), options.environment.absolute()
    folder = workspace.tokenizer("qwen3").parent
    documents = [lap.read(workspace.texts(name, "documents", 4.0).path) for name in ("english", "code")]
    # Prose and code take turns, and no text is used twice.
    unused = itertools.chain.from_iterable(itertools.zip_longest(*documents, fillvalue=""))
    texts = ("\n\n".join(itertools.islice(unused, 20)) for _ in range(max(map(len, documents)) // 10))
    cutter, engines, rows = tokenloom.load(folder), dict.fromkeys(["stock", *options.engines]), []

    with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as stack:
        model = running.make_model("vllm", folder, Path(temporary, "model"))
        servers = {
            name: stack.enter_context(
                running.Server("vllm", environment, model, model / name, **ENGINES[name])
            )
            for name in engines
        }
        for server in servers.values():
            server.wait()
        for tokens, count, requests in SIZES:
            messages = messages_of(texts, cutter, tokens // count)
            for kind, chats in (("new", new_chats), ("growing", growing_chats)):
                seconds = medians(servers, chats(messages, count), requests)
                gains = (f"{seconds['stock'] / took:.2f}×" for took in seconds.values())
                cells = [f"{figure(took * 1000)} ms, {next(gains)}" for took in seconds.values()]
                rows.append([f"{tokens:,} tokens, {kind}", *cells])

    table, version = Table(["Chat", *engines], rows), install.version(environment, "vllm")
    print(table)
    rival = f", fastokens {install.version(environment, 'fastokens')}" if "fastokens" in engines else ""
    save(f"serving-{version}", {"cpu": table}, f"Median CPU time, vLLM {version}{rival}, qwen3, equal ids.")


if __name__ == "__main__":
    main()
