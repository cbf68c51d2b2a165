PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check docs benchmark setup

demo: setup  ## Solve a study, fit it, and draw the result in barchan-demo.png
	$(BIN)/barchan demo

test: setup  ## Run the tests, the docstrings' examples and the manual's
	$(BIN)/pytest -q -n 2 --dist loadfile

check: setup  ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup  ## Build the manual in site/
	$(BIN)/mkdocs build --strict --quiet

benchmark: setup  ## Time every public feature beside its peers
	$(BIN)/python benchmarks/wide.py

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	touch $@
