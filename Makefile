# Every target makes the virtual environment, and rebuilds the C++, if it has to.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
CPP := $(shell find cpp -name '*.?pp')
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint format bench sanitize wheel-check platforms

demo: $(VENV)/.installed
	$(BIN)/lcaccel demo

test: $(VENV)/.test $(VENV)/.installed
	$(BIN)/python -m pytest $(ARGS)

lint: $(VENV)/.lint $(VENV)/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	ls cpp/bindings/*.cpp | xargs -P 2 -I {} $(BIN)/clang-tidy --quiet {} -- -std=c++20 -Icpp \
	  -DLCACCEL_MODULE=_core $$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g')

format: $(VENV)/.lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP)

# ARGS=--benchmark-autosave saves a run, and ARGS=--benchmark-compare compares with the last saved.
bench: $(VENV)/.test $(VENV)/.bench $(VENV)/.installed
	$(BIN)/python -m pytest bench --benchmark-columns=min,median $(ARGS)

sanitize wheel-check platforms: $(VENV)/.test $(VENV)/.release $(VENV)/.installed
	PATH="$(BIN):$$PATH" bash .ci/$@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(PIP) 'pip>=25.1'

$(VENV)/.installed: $(VENV)/.torch CMakeLists.txt $(CPP)
	$(PIP) --editable '.[all]'
	touch $@

$(addprefix $(VENV)/., torch test lint bench release): $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(PIP) --group $*
	touch $@
