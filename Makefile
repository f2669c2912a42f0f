# Needs only Python 3.11+ and make. `make PYTHON=python3.12 test` picks another Python.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A strict editable install links each file, so it is repeated when a source changes, or when the
# list of sources does.
SOURCES := $(sort $(shell find controller plugins sim_backends field_adapters \
	-name __pycache__ -prune -o -type f ! -name '.*' -print))
INPUTS := $(BIN)/pip pyproject.toml $(SOURCES) $(VENV)/sources
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--config-settings editable_mode=strict --editable

.PHONY: demo test lint always

demo: $(VENV)/installed
	$(BIN)/wakegrid demo

test: $(VENV)/installed-test
	$(BIN)/python -m pytest

lint: $(VENV)/installed-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Wakegrid needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/sources: always | $(BIN)/pip
	@echo '$(SOURCES)' | cmp -s - $@ || echo '$(SOURCES)' > $@

$(VENV)/installed: $(INPUTS)
	$(INSTALL) .
	@touch $@

$(VENV)/installed-%: $(INPUTS)
	$(INSTALL) '.[$*]'
	@touch $@ $(VENV)/installed
