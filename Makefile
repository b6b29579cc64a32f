PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint bench models

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/skysieve demo

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -W ignore::FutureWarning -m benchmarks

models: setup
	$(BIN)/skysieve train ztf --out skysieve/classifiers/models
	$(BIN)/skysieve train vra --out skysieve/classifiers/models
	$(BIN)/skysieve train fusion --out skysieve/classifiers/models
