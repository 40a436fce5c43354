PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: check test lint bench schemas

check: test
	$(BIN)/greenproof check

# Tests of the guard itself cannot run under it, so they get a run of their own. The evidence adds up.
test: $(READY)
	$(BIN)/greenproof run --fresh -- $(BIN)/pytest -q -n auto -m "not unguarded"
	$(BIN)/greenproof run --unguarded -- $(BIN)/pytest -q -n auto -m unguarded

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[bench]"
	for script in bench/*_bench.py; do $(BIN)/python $$script || exit; done

schemas: $(READY)
	for name in settings register; do $(BIN)/greenproof schema $$name > docs/$$name.schema.json; done

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
