# Every target sets up .venv for itself. Choose the interpreter with, say, `make test PYTHON=python3.13`.
PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint check-installation bench docs

demo: .venv/has-package
	$(BIN)/python examples/demo.py

test: .venv/has-dev-tools
	$(BIN)/python -m pytest -n 2

lint: .venv/has-dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check-installation:
	$(PYTHON) tools/check_installation.py

bench: .venv/has-dev-tools
	$(BIN)/python -m benchmarks

docs: .venv/has-package
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[docs]'
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

.venv/has-package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-dev-tools: .venv/has-package
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
