PYTHON ?= python3
BIN := .venv/bin
CONFORMANCE_DIR ?= ../shared/conformance
SEED ?= 1
MINUTES ?= 20
ORDER := $(if $(SHUFFLE),--randomly-seed=$(SHUFFLE),-p no:randomly)

.PHONY: demo quick test shake test-long test-packages test-node conformance check docs bench chaos fuzz simulate endurance generate lock

demo: .venv/runtime.stamp  ## Deploy a Stack, take a good commit across a fleet, and roll a bad one back
	$(BIN)/python examples/demo/run.py

quick: .venv/dev.stamp  ## The tests that need no server, for the inner loop
	$(BIN)/python -m tests.support.prepare
	$(BIN)/pytest $(ORDER) -n 2 -m 'not (server or slow or long or packages)'

test: check  ## The checks, and every test but the long ones and those that need root or a package. Takes SHUFFLE=seed
	$(BIN)/python -m tests.support.prepare
	$(BIN)/pytest $(ORDER) -n 3 --dist loadfile

shake: .venv/dev.stamp  ## The tests shuffled and under load, with Kubernetes delayed at random from SEED
	$(BIN)/python -m tests.support.prepare
	JITTER_SEED=$(SEED) $(BIN)/pytest --randomly-seed=$(SEED) -n 6 --dist loadfile

test-long: .venv/dev.stamp  ## The longest end-to-end scenarios
	$(BIN)/python -m tests.support.prepare
	$(BIN)/pytest $(ORDER) -m long -n 3

test-packages: .venv/dev.stamp  ## The tests that need Debian's packages, such as Chromium
	$(BIN)/python -m tests.support.prepare packages
	$(BIN)/pytest $(ORDER) -m packages -n 2 --dist loadfile

test-node: .venv/dev.stamp  ## The installed operator, and readiness, on a real kubelet. Needs root
	$(BIN)/python -m node_tests.prepare
	node_tests/isolated $(BIN)/pytest $(ORDER) node_tests

conformance: .venv/dev.stamp  ## Check against other projects' CRDs and examples, in CONFORMANCE_DIR
	$(BIN)/python -m tests.support.prepare
	CONFORMANCE_DIR="$(CONFORMANCE_DIR)" $(BIN)/pytest $(ORDER) conformance

check: .venv/dev.stamp  ## Lint, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev.stamp  ## Build the docs as a site in site/. A broken link or anchor fails it
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: .venv/dev.stamp  ## Run every benchmark. ARGS may name some, and give the peers' binaries
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/dev.stamp  ## All engines and a rollout under faults, for MINUTES, from SEED
	$(BIN)/python -m tests.support.prepare
	$(BIN)/python -m chaos --seed $(SEED) --minutes $(MINUTES)

fuzz: .venv/fuzz.stamp  ## Fuzz our parsers. ARGS may name some, and give --seconds
	$(BIN)/python -m fuzz $(ARGS)

simulate: .venv/dev.stamp  ## Drive the rollout planner through random histories: 10,000 of releases, 2,000 of upgrades
	$(BIN)/python -m tests.support.simulation 10000
	$(BIN)/python -m tests.support.upgrade_simulation 2000

endurance: .venv/dev.stamp  ## Kill the operator fifty times, and force 200 runs
	ENDURANCE=1 $(BIN)/pytest -m long -s --durations=2 tests/pulumi/test_endurance.py

generate: .venv/dev.stamp  ## Write deploy/, the reference pages, the public surface and the chart again
	$(BIN)/python -m sealane.operator.install.generate deploy
	$(BIN)/python -m sealane schemas --output-dir deploy/schemas
	$(BIN)/python -m manual
	$(BIN)/python -m tests.promises.record
	$(BIN)/python -m benchmarks.chart

lock: .venv/dev.stamp  ## Pin the dependencies of pyproject.toml again
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		pyproject.toml -o requirements/runtime.txt
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		--group dev -c requirements/runtime.txt -o requirements/dev.txt
	$(BIN)/uv pip compile -q --no-header --no-annotate --python-version 3.11 \
		--group fuzz -o requirements/fuzz.txt

.venv/runtime.stamp: requirements/runtime.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r $< -e .
	touch $@

.venv/dev.stamp: requirements/dev.txt .venv/runtime.stamp
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r $<
	touch $@

.venv/fuzz.stamp: requirements/fuzz.txt .venv/dev.stamp
	$(BIN)/pip install -q --disable-pip-version-check --no-deps -r $<
	touch $@
