PYTHON ?= python3
BIN := .venv/bin
LOWEST ?= .venv-lowest

.PHONY: demo test check docs benchmark lowest torch setup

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

lowest:  ## Run the tests, or those in TESTS, with the oldest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check uv
	$(LOWEST)/bin/uv pip install --quiet -p $(LOWEST) --resolution lowest-direct -r pyproject.toml --extra all
	$(LOWEST)/bin/uv pip freeze --quiet -p $(LOWEST) > $(LOWEST)/oldest.txt
	$(LOWEST)/bin/uv pip install --quiet -p $(LOWEST) -c $(LOWEST)/oldest.txt -e ".[test]"
	$(LOWEST)/bin/barchan --help > /dev/null
	$(LOWEST)/bin/pytest -q $(TESTS)

torch: setup  ## Add PyTorch's CPU build, so that `make test` covers barchan.torch. pip's index must offer it
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -c constraints.txt "torch==2.13.0+cpu"

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e ".[dev]"
	touch $@
