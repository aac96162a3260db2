#!/usr/bin/env bash
# Builds and tests with each Python and compiler, in environments under build/matrix. Needs Linux, GCC and micromamba.
#   [CELLS="3.12-gcc 3.14t-clang"] tools/matrix.sh PYTEST_ARGUMENTS
set -euo pipefail
cd "$(dirname "$0")/.."
root="${MATRIX_DIR:-$PWD/build/matrix}"
unset PYTHONPATH

environment() {
  [ -d "$root/$1/conda-meta" ] || micromamba create -qy -p "$root/$1" -c conda-forge "${@:2}"
}

# Those of the build and of run time, and the few of the `test` extra that most tests need.
requirements() {
  "$1" -c '
import pathlib, re, tomllib
file = tomllib.loads(pathlib.Path("pyproject.toml").read_text())
wanted = re.compile("hypothesis|protobuf|pytest|sentencepiece|tokenizers").match
extra = filter(wanted, file["project"]["optional-dependencies"]["test"])
print(*file["build-system"]["requires"], *file["project"]["dependencies"], *extra, sep="\n")'
}

run_cell() {
  local version=${1%-*} compiler=${1#*-}
  local python="$root/$version/bin/python" cxx=g++ flags=
  case $version in
    *t) environment "$version" "python-freethreading=${version%t}" pip ;;
    *) environment "$version" "python=$version" pip ;;
  esac
  case $compiler in
    gcc) ;;
    clang)
      environment clang clangxx libcxx-devel
      cxx="$root/clang/bin/clang++" flags=-stdlib=libc++
      ;;
    *) echo "$compiler is neither gcc nor clang" >&2; exit 2 ;;
  esac
  local install=("$python" -m pip install --quiet --no-compile --root-user-action=ignore)
  requirements "$python" | "${install[@]}" --only-binary :all: --requirement /dev/stdin
  # The build type None does not optimize, and so compiles fastest. CXXFLAGS=-O2 does.
  CXX=$cxx "${install[@]}" --no-deps --no-build-isolation --force-reinstall \
    -C build-dir="$root/build-$1" -C cmake.build-type=None -C cmake.define.CMAKE_CXX_FLAGS="$flags ${CXXFLAGS:-}" .
  PATH="$root/$version/bin:$PATH" "$python" -m pytest "${@:2}"
}

# The ordinary build covers 3.11 with GCC.
cells="3.11-clang 3.12-gcc 3.13-clang 3.14-gcc 3.14t-gcc 3.14t-clang"
for cell in ${CELLS:-$cells}; do
  echo "== [${SECONDS}s] $cell"
  run_cell "$cell" "$@"
done
