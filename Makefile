# The project's tasks. `make setup` comes first; the others use its environment, or the one that is active.
export PATH := $(or $(VIRTUAL_ENV),$(CURDIR)/.venv)/bin:$(PATH)
BENCH ?= speed
QUICK = tests/test_tokenizer.py tests/test_doc*.py tests/stored tests/encoding/test_batch.py \
	tests/decoding/test_stream.py tests/differential/test_examples.py tests/formats/test_saving.py \
	tests/chat/test_chats.py tests/data/test_reader.py tests/checking/test_repair.py \
	tests/packing/test_framing.py tests/training/test_train.py tests/cli/test_commands.py
PORTABLE = tests/test_races.py tests/test_concurrency.py tests/test_tokenizer.py tests/encoding/test_batch.py \
	tests/decoding/test_stream.py tests/differential/test_examples.py -k "not arrow"

.PHONY: setup lint types test quick matrix arm packages trl docs bench classes conversation servers

# Run it again after a change under kernel/.
setup:
	test -n "$(VIRTUAL_ENV)" || test -d .venv || python3 -m venv .venv
	$(or $(VIRTUAL_ENV),.venv)/bin/pip install --quiet --editable ".[test,lint,docs]"

lint:
	ruff check .
	ruff format --check .
	find kernel -name '*.[ch]pp' -exec clang-format --dry-run --Werror {} +
	lint-imports

types:
	mypy --strict src

test:
	pytest -q -n auto $(ARGS)

# A sample of each feature. The shared data is hidden, since real tokenizers take most of the time.
quick:
	TOKENLOOM_SHARED=/nonexistent pytest -q -x $(QUICK) $(ARGS)

# Each Python, with GCC or with Clang and libc++. CELLS="3.12-clang 3.13-gcc" chooses others.
matrix:
	TOKENLOOM_SHARED=/nonexistent tools/matrix.sh -q $(or $(ARGS),$(PORTABLE))

# Trains a tiny model on what `pack --chat` writes. It installs torch, so it has an environment of its own.
TRL_VENV ?= build/trl
trl:
	test -d $(TRL_VENV) || python3 -m venv $(TRL_VENV)
	$(TRL_VENV)/bin/pip install --quiet torch==2.13.0 trl ".[test]"
	$(TRL_VENV)/bin/pytest -q tests/packing/test_trl.py $(ARGS)

docs:
	mkdocs build --strict

# Compares every tokenizer class with transformers 4.57, which needs an environment of its own.
classes:
	test -d build/classes || python3 -m venv build/classes
	build/classes/bin/pip install --quiet . "transformers==4.57.*" sentencepiece protobuf sacremoses
	build/classes/bin/python -m tests.formats.compare_classes $(ARGS)

# Compares the real vLLM and SGLang with the plug-in on and off. It needs uv, and installs 9 GB.
servers:
	python -m tests.servers.compare $(ARGS)

# The kernel's tests on emulated Arm. Emulation is slow, so they get few seeds and no shared data.
arm:
	TOKENLOOM_SEEDS=$${TOKENLOOM_SEEDS:-10} TOKENLOOM_SHARED=/nonexistent tools/arm.sh -m pytest -q \
		tests/differential/test_examples.py tests/differential/test_generated.py $(ARGS)

packages:
	tools/packages.sh

# Compares conversations with the renderers package. ARGS is times, ids or templates.
conversation:
	test -d build/renderers || python3 -m venv build/renderers
	build/renderers/bin/pip install --quiet . renderers==0.1.12 httpx transformers pytest zstandard
	build/renderers/bin/python -m benchmarks.conversation $(ARGS)

bench:
	python -m benchmarks.$(BENCH) $(ARGS)
