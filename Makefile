PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --editable

.PHONY: setup demo test lint faults fuzz bench models

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) '.[dev]'
	touch $@

# TOM Toolkit holds NumPy and Astropy back, so its plug-ins are tested in an environment of their own.
.venv-tom/installed: pyproject.toml
	$(PYTHON) -m venv .venv-tom
	.venv-tom/bin/pip install --quiet --disable-pip-version-check --no-compile --editable '.[tom]'
	touch $@

demo: setup
	$(BIN)/skysieve demo

test: .venv/installed-dev .venv-tom/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

faults: .venv/installed-dev
	$(BIN)/python -m tests.faults --seed $(or $(SEED),0) $(if $(LONG),--faults 210 --alerts 1000000)

fuzz: .venv/installed-dev
	$(BIN)/python -m tests.fuzz --seed $(or $(SEED),0) --seconds $(or $(SECONDS),600)

bench: .venv/installed-dev
	$(INSTALL) '.[bench]'
	$(BIN)/python -W ignore::FutureWarning -m benchmarks

models: .venv/installed-dev
	$(BIN)/skysieve train ztf --out skysieve/classifiers/models
	$(BIN)/skysieve train vra --out skysieve/classifiers/models
	$(BIN)/skysieve train fusion --out skysieve/classifiers/models
	$(BIN)/skysieve train stars --out skysieve/classifiers/models
