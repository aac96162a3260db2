#!/usr/bin/env bash
# Builds the kernel with sanitizers and runs tests on that build. Needs Linux, GCC and the `test` extra.
#   tools/sanitize.sh address|thread [PYTEST ARGUMENTS]
set -euo pipefail
cd "$(dirname "$0")/.."

case "${1:-}" in
  address) sanitizers=address,undefined runtime=libasan.so ;;
  thread) sanitizers=thread runtime=libtsan.so ;;
  *) echo "usage: $0 address|thread [PYTEST ARGUMENTS]" >&2; exit 2 ;;
esac
target="$PWD/build/sanitized-$1"
shift

python -m pip install --quiet --no-deps --upgrade --target "$target" \
  --config-settings cmake.define.TOKENLOOM_SANITIZE="$sanitizers" --config-settings install.strip=false .

# Python is not built with the sanitizer, so its runtime is loaded first, with the C++ library whose exceptions it wraps.
preload="$(c++ -print-file-name="$runtime") $(c++ -print-file-name=libstdc++.so)"
export PYTHONPATH="$target" PYTHONMALLOC=malloc
# The interpreter keeps objects until it exits, which would be reported as leaks.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS="halt_on_error=1:die_after_fork=0:suppressions='$PWD/tools/thread-sanitizer.supp'"
# The oracle is not built with the sanitizer, which would miss its locks and report its threads as racing.
if [ "$sanitizers" = thread ]; then export TOKENIZERS_PARALLELISM=false; fi

# A report goes straight to the file descriptor, and would be lost if pytest held that when the process ends.
LD_PRELOAD="$preload" exec python -m pytest --capture=sys "$@"
