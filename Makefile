PYTHON ?= python3
BIN := .venv/bin
CONFORMANCE_DIR ?= ../shared/conformance

.PHONY: demo generate test test-node conformance check bench lock endurance simulate

demo: .venv/runtime.stamp  ## Deploy a Stack, take a good commit across a fleet, and roll a bad one back
	$(BIN)/python examples/demo/run.py

test: check  ## Everything CI checks
	$(BIN)/python -m tests.support.prepare
	$(BIN)/pytest -n 2 --dist loadfile

test-node: .venv/dev.stamp  ## The installed operator, and readiness, on a real kubelet. Needs root
	$(BIN)/python -m node_tests.prepare
	node_tests/isolated $(BIN)/pytest node_tests

conformance: .venv/dev.stamp  ## Check against other projects' CRDs and examples, in CONFORMANCE_DIR
	$(BIN)/python -m tests.support.prepare
	CONFORMANCE_DIR="$(CONFORMANCE_DIR)" $(BIN)/pytest conformance

check: .venv/dev.stamp  ## Lint, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp  ## Run the benchmarks
	$(BIN)/python -m benchmarks.stacks
	$(BIN)/python -m benchmarks.cloudformation
	$(BIN)/python -m benchmarks.manifests
	$(BIN)/python -m benchmarks.releases
	$(BIN)/python -m benchmarks.rollouts
	$(BIN)/python -m benchmarks.pushes
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.page

simulate: .venv/dev.stamp  ## Drive the rollout planner through random histories: 10,000 of releases, 2,000 of upgrades
	$(BIN)/python -m tests.support.simulation 10000
	$(BIN)/python -m tests.support.upgrade_simulation 2000

endurance: .venv/dev.stamp  ## Kill the operator fifty times, and force 200 runs
	ENDURANCE=1 $(BIN)/pytest -s --durations=2 tests/pulumi/test_endurance.py

generate: .venv/runtime.stamp  ## Write the Helm chart, the kustomize base and the JSON Schemas again
	$(BIN)/python -m sealane.operator.installation.generate deploy
	$(BIN)/python -m sealane schemas --output-dir deploy/schemas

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
