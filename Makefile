PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test coverage lint bench docs clean

demo: .venv/.has-core
	$(BIN)/fcm fit sample_data/penguins.csv -k 3 -o run/

test: .venv/.has-dev
	$(BIN)/pytest -q -n auto

# Lists the lines and branches that no test reaches, in subprocesses too.
coverage: .venv/.has-dev
	$(BIN)/pytest -q -n auto --cov --cov-report term-missing:skip-covered

lint: .venv/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# ONLY picks benchmarks by name; SUITE is a clone of gagolews/clustering-data-v1;
# TABLES holds the real tables that docs/benchmarks.md lists.
bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(ONLY) $(if $(SUITE),--suite $(SUITE)) \
		$(if $(TABLES),--tables $(TABLES))

docs: .venv/.has-dev
	$(BIN)/python -m tests.help_pages > docs/options.md

clean:
	rm -rf .venv .venv-* run

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.$(if $(filter core,$*),,[$*])'
	touch $@
