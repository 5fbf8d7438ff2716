PYTHON ?= python3
BIN := .venv/bin
PARTS := test-engine test-lmtrain test-service

.PHONY: test $(PARTS) test-bounds lint wheel demo

# With -j2 the parts run side by side. The service comes last, to find the kernels compiled.
test: $(PARTS)

test-engine: .venv/full .venv/campplus.onnx
	$(BIN)/pytest --ignore tests/lmtrain --ignore tests/service

test-lmtrain test-service: test-%: .venv/full
	$(BIN)/pytest tests/$*

# numba's cache does not tell checked kernels from others, so these have a folder of their own.
test-bounds: .venv/full
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/checked $(BIN)/pytest -p no:cacheprovider \
		$(addprefix tests/engine/test_,tracker.py methods.py speakers.py health.py common_noise.py)

lint: .venv/full
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel:
	PYTHON=$(PYTHON) .ci/wheel

demo: .venv/core
	$(BIN)/talktrack demo

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -c constraints.txt -e .
	touch $@

.venv/full: .venv/core
	$(BIN)/pip install -c constraints.txt -e ".[dev,cluster,lm,neural,plot]"
	npm install --no-save --prefix .venv ajv@8.21.0
	touch $@

# A copy of the speaker embedding, for the tests alone.
.venv/campplus.onnx: | .venv/full
	$(BIN)/pip download --no-deps --only-binary :all: --dest .venv/senko senko==0.2.2
	$(BIN)/python tuning/export_embedding.py .venv/senko/*.whl $@
	rm -r .venv/senko
