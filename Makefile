PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pin

demo: .venv/installed
	$(BIN)/nextitem demo

test: .venv/installed
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt
	$(BIN)/pip install -q --no-deps -e .
	touch $@

# Rebuilds .venv from the newest versions that pyproject.toml allows, and records them. Each platform adds its own
# build of PyTorch, and that build's CUDA libraries.
pin:
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install -q torch==2.13.0 -e '.[cluster,dev,export,index,report,serve,tune]'
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -Ev '^(nvidia-|cuda-|triton)' > requirements.txt
