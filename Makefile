PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
OLDEST := .venv-oldest
OLDEST_TESTS ?= $(patsubst %,tests/selection/test_%.py,files exports cells tables misreads formulas formula_terms round_trips estimator)
DEMO_RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-oldest lint install

demo: $(READY)
	$(BIN)/python -m pfnkit fit --config configs/linearpfn.yaml --config configs/quick.yaml run_dir=$(DEMO_RUN)
	$(BIN)/python -m pfnkit validate $(DEMO_RUN)
	$(BIN)/python examples/diabetes.py $(DEMO_RUN)

test: $(READY)
	$(BIN)/python -m linear_pfn compile
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# With each dependency at the lower bound that pyproject.toml gives it.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	sed -n '/^dependencies/,/^]/s/^ *"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/bounds.txt --editable . pytest
	$(OLDEST)/bin/python -m pytest $(OLDEST_TESTS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
