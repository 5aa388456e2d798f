PYTHON ?= python3
BIN := .venv/bin
# A worker is given a group of tests at a time, in the order that tests/conftest.py sets.
IN_GROUPS := --dist loadgroup --no-loadscope-reorder
# Without bytecode, each of the tests' processes would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick lowest lint
# Two targets would install into .venv at once.
.NOTPARALLEL:

demo: .venv/runnable
	$(BIN)/ans-tune run quickstart
	$(BIN)/ans-tune report quickstart -o quickstart.html

# Three processes, since the cluster's tests spend much of their time waiting.
test: .venv
	$(BIN)/python -m pytest -n 3 $(IN_GROUPS)

quick: .venv
	$(BIN)/python -m pytest -n 2 $(IN_GROUPS) --quick

# Installs the lowest version that each dependency allows, but for torch, and tests with those.
lowest: .venv
	$(BIN)/python .ci/lowest.py build/lowest
	build/lowest/bin/python -m pytest -n 2 $(IN_GROUPS) $(ARGS)

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The stamp is written last, so an install that broke off is tried again.
.venv: .venv/installed
	@touch $@

.venv/installed: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python .ci/install.py --compile-bytecode ".[dev]"
	@touch $@ .venv/runnable

# The product alone, without its extras and the tests' tools.
.venv/runnable: pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(BIN)/python .ci/install.py .
	@touch $@

# Options, such as ARGS="--data FOLDER" or ARGS=--rehearse, are in benchmarks/gpu_check.py.
.PHONY: gpu-check
gpu-check: .venv
	$(BIN)/python benchmarks/gpu_check.py $(ARGS)

# One part of a comparison of ANS on ResNet-50, in under 9 minutes. Its options are in benchmarks/versus/gpu.py.
.PHONY: gpu-versus
gpu-versus: .venv
	$(BIN)/python benchmarks/versus/gpu.py $(ARGS)
