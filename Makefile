PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-all test-lowest lint docs bench

demo: $(VENV)/.base
	$(BIN)/hetmix demo

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup -m "not slow"

test-slow: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup -m slow

test-all: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --dist loadgroup

# The tests on the lowest versions that pyproject.toml allows. TESTS=tests/io runs a part.
LOWEST ?= .venv-lowest
test-lowest: $(VENV)/.lowest
	$(BIN)/uv venv -q --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q --python $(LOWEST) --resolution lowest-direct --extra dask --no-deps \
		-o $(LOWEST)/lowest.txt pyproject.toml
	$(BIN)/uv pip install -q --python $(LOWEST) -c $(LOWEST)/lowest.txt -e '.[test]' lifelines
	OMP_NUM_THREADS=1 $(LOWEST)/bin/pytest -q $(or $(TESTS),-n auto --dist loadgroup)

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Builds the site in docs/_build/html. Without the nn extra, it lacks the networks' API pages.
docs: $(VENV)/.docs
	$(BIN)/sphinx-build -q -W --keep-going -d docs/_build/doctrees docs docs/_build/html

# make bench NAME=embedding_speed runs one; without NAME, all.
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(NAME)

$(VENV)/.base: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

# lifelines comes without its requirements, which would hold pandas back.
$(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install -q -e '.[$*]'
	$(if $(filter test bench,$*),$(BIN)/pip install -q --no-deps lifelines)
	touch $@
