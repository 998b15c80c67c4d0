PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PEERS ?= .venv-peers
# The folder of the public data sets that docs/performance.md lists. Their workloads are left out without it.
DATA ?= data

.PHONY: setup test lint bench bench-peers bench-features bench-reading bench-growth

setup: $(READY)

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[mpich,dev]"
	touch $@

test: $(READY)
	$(BIN)/python -m pytest -q

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: bench-peers bench-features bench-reading bench-growth

bench-peers: $(READY) $(PEERS)/.ready
	$(BIN)/python -m experiments.bench.peers --peers $(PEERS)/bin/python --data "$(DATA)" $(PEERS_OPTIONS)

bench-features: $(READY)
	$(BIN)/hpcclust doctor --compile
	$(BIN)/python -m experiments.bench.features $(FEATURES_OPTIONS)

bench-reading: $(READY)
	$(BIN)/python -m experiments.bench.reading

bench-growth: $(READY)
	$(BIN)/hpcclust doctor --compile
	$(BIN)/python -m experiments.bench.growth

$(PEERS)/.ready: experiments/bench/requirements.txt
	test -x $(PEERS)/bin/python || $(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --requirement $<
	touch $@

include experiments/studies.mk
