"""Installs the newest vLLM or SGLang, less what only a GPU needs, in an environment of its own."""

import re
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]
_GPU = (
    r"nvidia|cuda|nvtx|nvshmem|flashinfer|tilelang|quack|humming|tokenspeed|PyNv|fastsafetensors|instanttensor"
    r"|sgl-|sglang-kernel|torchaudio|torchcodec|torch_memory|tml-renderers"
)
_LEFT_OUT = {"vllm": _GPU + "|torch|numba", "sglang": _GPU}
# What the packages that are left out would have brought, and the rival in benchmarks/serving.py.
_ADDED = {"vllm": ["triton", "fastokens"], "sglang": ["dill"]}


def build_wheel(folder, uv):
    subprocess.run([uv, "build", "--quiet", "--wheel", "--clear", "--out-dir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(requirement, environment, wheel, uv, torch):
    """`torch` is for vLLM, whose front end runs on any build of it."""
    server = requirement.partition("==")[0]

    def pip(*arguments):
        subprocess.run([uv, "pip", "install", "--quiet", "--python", environment, *arguments], check=True)

    if not environment.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, environment], check=True)
    pip("--upgrade", "--no-deps", requirement)
    kept = [line for line in _package(environment, server).requires if "extra ==" not in line]
    kept = [line for line in kept if not re.match(_LEFT_OUT[server], line)]
    pip(*kept, *_ADDED[server], *([torch] if server == "vllm" else []))
    pip("--reinstall-package", "tokenloom", wheel)


def version(environment, name):
    return _package(environment, name).version


def _package(environment, name):
    (package,) = distributions(name=name, path=list(map(str, environment.glob("lib/*/site-packages"))))
    return package
