PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint pin

demo: .venv/installed
	$(BIN)/nextitem demo

test: .venv/installed
	$(BIN)/pytest -q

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

# Writes the versions that .venv holds. PyTorch's build label is dropped, so that each platform gets its own build.
pin:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' | grep -Ev '^(nvidia-|cuda-|triton)' > requirements.txt
