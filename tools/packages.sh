#!/usr/bin/env bash
# Builds the sdist and, from it, a manylinux wheel into dist/. Each is installed afresh and runs the main job
# outside the checkout, the wheel with no compiler on the path. Needs Linux on x86-64 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1
tools="$PWD/build/packages" outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT

if [ ! -x "$tools/venv/bin/auditwheel" ]; then
  micromamba create --yes --quiet --prefix "$tools" --channel conda-forge gxx_linux-64=13 sysroot_linux-64=2.28 actionlint
  python -m venv "$tools/venv"
  "$tools/venv/bin/pip" install --quiet build patchelf auditwheel
fi
"$tools/bin/actionlint" .github/workflows/*.yml

main_job() (
  cd "$outside"
  PATH="$outside/$1/bin"
  tokenloom --version
  echo '{"text": "A cup of tea"}' >"$1.jsonl"
  tokenloom pack example "$1.jsonl" --format megatron -o "$1-shards"
  tokenloom encode example "Hello, world!" >"$1.ids"
  test "$(tokenloom decode example <"$1.ids")" = "Hello, world!"
)

# This compiler links against glibc 2.28, whatever the machine has. Systems of that age have an older C++
# library, so ours is linked in and hidden.
CXX="$tools/bin/x86_64-conda-linux-gnu-g++" LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL" \
  "$tools/venv/bin/python" -m build --outdir "$outside/built" >"$tools/build.log"
PATH="$tools/venv/bin:$PATH" auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir "$outside/dist" "$outside"/built/*.whl
"$tools/venv/bin/auditwheel" show "$outside"/dist/*.whl
mv "$outside"/built/*.tar.gz "$outside/dist"

python -m venv "$outside/wheel"
PATH="$outside/wheel/bin" pip install --quiet --no-compile --only-binary :all: "$outside"/dist/*.whl
main_job wheel

python -m venv "$outside/sdist"
"$outside/sdist/bin/pip" install --quiet --no-compile "$outside"/dist/*.tar.gz
main_job sdist

mkdir -p dist
cp -v "$outside"/dist/* dist
