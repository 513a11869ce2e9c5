PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
DEMO_RUN := runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test lint install

demo: $(READY)
	$(BIN)/python -m pfnkit fit --config configs/linearpfn.yaml --config configs/quick.yaml run_dir=$(DEMO_RUN)
	$(BIN)/python -m pfnkit validate $(DEMO_RUN)
	$(BIN)/python examples/diabetes.py $(DEMO_RUN)

test: $(READY)
	$(BIN)/python -m linear_pfn compile
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal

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
