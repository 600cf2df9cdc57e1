PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check generate bench lock

demo: .venv/runtime.stamp  ## Deploy a Pulumi program from git, change it, and watch it follow
	$(BIN)/python examples/demo/run.py

test: check  ## Everything CI checks
	$(BIN)/python -m tests.support.prepare
	$(BIN)/pytest -n 2 --dist loadfile

check: .venv/dev.stamp  ## Lint, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp  ## Run the benchmarks
	$(BIN)/python -m benchmarks.stacks

lock: .venv/dev.stamp  ## Pin the dependencies of pyproject.toml again
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		pyproject.toml -o requirements/runtime.txt
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		--group dev -c requirements/runtime.txt -o requirements/dev.txt

.venv/runtime.stamp: requirements/runtime.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r $< -e .
	touch $@

.venv/dev.stamp: requirements/dev.txt .venv/runtime.stamp
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r $<
	touch $@
