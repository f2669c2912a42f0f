# Needs only make and the Python that .python-version names. `make PYTHON=/path/to/python` says
# where that is.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(PYTHON_VERSION) || echo python3)
IS_OUR_PYTHON := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")'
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
	@$(PYTHON) $(IS_OUR_PYTHON) || { echo "Wakegrid needs Python $(PYTHON_VERSION), and $(PYTHON) is not that." \
		"Install it, or name it: make PYTHON=/path/to/python$(PYTHON_VERSION)" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/sources: always | $(BIN)/pip
	@$(BIN)/python $(IS_OUR_PYTHON) || { echo "$(VENV) was not made with Python $(PYTHON_VERSION)." \
		"Remove it, and run make again." >&2; exit 1; }
	@echo '$(SOURCES)' | cmp -s - $@ || echo '$(SOURCES)' > $@

$(VENV)/installed: $(INPUTS)
	$(INSTALL) .
	@touch $@

$(VENV)/installed-%: $(INPUTS)
	$(INSTALL) '.[$*]'
	@touch $@ $(VENV)/installed
