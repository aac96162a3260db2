"""Runs a real server on a CPU, with no weights, in a network namespace that has only loopback."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

_START_SECONDS = 600
_VARIABLES = {
    "HF_HUB_OFFLINE": "1",
    "DO_NOT_TRACK": "1",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_TARGET_DEVICE": "cpu",
    "VLLM_HOST_IP": "127.0.0.1",
    "SGLANG_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
_ARGUMENTS = {
    "vllm": "-m vllm.entrypoints.cli.main launch render",
    "sglang": "-m sglang.launch_server --device cpu --load-format dummy --max-total-tokens 4096 "
    "--random-seed 1 --attention-backend torch_native --disable-overlap-schedule --disable-radix-cache "
    "--model-path",
}
# vLLM's front end runs no model. SGLang generates from one layer of random weights.
_CONFIGS = {
    "vllm": {"architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "max_position_embeddings": 262144},
    "sglang": {
        "architectures": ["GPT2LMHeadModel"],
        "model_type": "gpt2",
        "n_positions": 4096,
        "n_embd": 64,
        "n_layer": 1,
        "n_head": 2,
        "dtype": "bfloat16",
        "activation_function": "gelu",
    },
}
_TEMPLATE = "{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}{% endfor %}"
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def isolate(module, *arguments):
    """Replaces this process with an isolated one, unless it is. SGLang listens on every interface."""
    if not is_isolated():
        shell = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        os.execvp("unshare", ["unshare", "-rn", *shell, sys.executable, "-m", module, *arguments])


def variables(**switches):
    assert is_isolated()
    inherited = {name: value for name, value in os.environ.items() if name != "TOKENLOOM_ENABLE"}
    return inherited | _VARIABLES | switches


def make_model(server, tokenizer_folder, folder):
    shutil.copytree(tokenizer_folder, folder)
    if not any("chat_template" in f"{path.name} {path.read_text()}" for path in folder.iterdir()):
        (folder / "chat_template.jinja").write_text(_TEMPLATE)
    file = json.loads((folder / "tokenizer.json").read_bytes())
    size = max([len(file["model"]["vocab"]), *(token["id"] + 1 for token in file["added_tokens"])])
    (folder / "config.json").write_text(json.dumps(_CONFIGS[server] | {"vocab_size": size}))
    return folder


class Server:
    """Starts at once, and ends with its `with` block."""

    def __init__(self, name, environment, model, log, **switches):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url, self.log = f"http://127.0.0.1:{port}", log
        command = [environment / "bin/python", *_ARGUMENTS[name].split(), model, "--host", "127.0.0.1"]
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [*command, "--port", str(port)],
                env=variables(**switches),
                stdout=file,
                stderr=file,
                process_group=0,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def wait(self):
        deadline = time.monotonic() + _START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), _direct.open(f"{self.url}/health", timeout=60):
                return self
            time.sleep(0.5)
        sys.exit(f"The server did not start:\n{self.log.read_text()[-3000:]}")

    def post(self, path, **body):
        """The answer, or the list of its events if it is streamed."""
        request = urllib.request.Request(
            self.url + path, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with _direct.open(request, timeout=300) as answer:
            if not body.get("stream"):
                return json.load(answer)
            return [json.loads(line[6:]) for line in answer if line.startswith(b"data: {")]
