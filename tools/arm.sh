#!/usr/bin/env bash
# Cross-compiles the kernel for 64-bit Arm, and runs a Python that has it under emulation, in build/arm.
# Needs micromamba, and Debian's cmake, g++-aarch64-linux-gnu and qemu-user.
#   tools/arm.sh [PYTHON ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH

# The same version as ours, so that our pip chooses its wheels and compiles its bytecode.
version=$(python -c 'import sysconfig; print(sysconfig.get_python_version())')
root="$PWD/build/arm"
site="$root/lib/python$version/site-packages"
emulated="$root/bin/emulated-python"

if [ ! -x "$emulated" ]; then
  micromamba create --yes --quiet --no-pyc --prefix "$root" --platform linux-aarch64 --channel conda-forge "python=$version"
  python -c '
import pathlib, tomllib
project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
needed = ("pytest", "protobuf", "sentencepiece", "tokenizers", "zstandard")
wanted = [name for name in project["optional-dependencies"]["test"] if name.startswith(needed)]
print("nanobind", *project["dependencies"], *wanted, sep="\n")' >"$root/requirements.txt"
  python -m pip install --quiet --upgrade --target "$site" --only-binary :all: --requirement "$root/requirements.txt" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64
  python -m compileall -qq -x 'site-packages|/tests?/' "$root/lib/python$version"
  # With -0 the script is `sys.executable`, so the processes that tests start are emulated too.
  printf '#!/bin/sh\nexec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" "%s" "$@"\n' \
    "$root/bin/python$version" >"$emulated"
  chmod +x "$emulated"
fi

test -f "$root/kernel/Makefile" || cmake -S . -B "$root/kernel" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DPython_EXECUTABLE="$emulated" -DPython_INCLUDE_DIR="$root/include/python$version"
cmake --build "$root/kernel" --parallel "$(nproc)" >&2
rm -rf "$site/tokenloom"
cp -pR src/tokenloom "$site"
cmake --install "$root/kernel" --prefix "$site" >&2
python -m compileall -q "$site/tokenloom"
exec "$emulated" "$@"
