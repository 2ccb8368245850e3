PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
TEST_EXTRAS := dev,hf,message,embeddings

.PHONY: install demo test lint lock

install: .venv/installed

demo: install
	$(BIN)/linehound demo

test: .venv/installed-for-tests
	$(BIN)/pytest --numprocesses auto --dist worksteal $(ARGS)

lint: .venv/installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict linehound
	$(BIN)/lint-imports

# Pins what .venv holds. Local builds such as torch's +cpu are pinned by their release.
lock:
	$(BIN)/pip freeze --exclude-editable | grep == | sed 's/+.*//' > constraints.txt

.venv/installed: pyproject.toml constraints.txt scripts/system-packages
	scripts/system-packages
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"linehound needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(INSTALL) .
	touch $@

.venv/installed-for-tests: .venv/installed
	scripts/system-packages --test
	$(INSTALL) '.[$(TEST_EXTRAS)]'
	touch $@
