PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find pipeline -name '*.py')

.PHONY: test lint demo clean

test: .venv/full .venv/kernels
	$(BIN)/pytest

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

demo: .venv/core .venv/kernels
	$(BIN)/talktrack demo

clean:
	find pipeline -name '*.nb[ic]' -delete

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/full: .venv/core
	$(BIN)/pip install -c constraints.txt -e ".[dev,cluster,lm,plot,sim]"
	touch $@

# numba's cache misses a change to a kernel that another file's kernel calls.
.venv/kernels: $(SOURCES) | .venv/core
	$(MAKE) clean
	touch $@
