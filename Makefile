# Each target makes the virtual environment it needs, so Python 3.11+ and make are enough.
PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= test,lint
CONSTRAINTS ?= constraints.txt
DEMO_VENV := .venv-demo
INSTALLED := $(VENV)/installed-$(EXTRAS)
INSTALL := -m pip install --quiet --disable-pip-version-check -c $(CONSTRAINTS) -e
PYTEST := $(VENV)/bin/python -m pytest -q -n auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test simulate lint docs bench

demo: $(DEMO_VENV)/installed
	$(DEMO_VENV)/bin/faircut demo --out faircut-demo
	@echo
	@echo "To have the faircut command in this shell:  . $(DEMO_VENV)/bin/activate"

# Many tests start the command, which is slow if Python may not cache the compiled source.
test: $(INSTALLED)
	$(VENV)/bin/python -m compileall -q src
	$(PYTEST) -m "not simulation" $(ARGS)

simulate: $(INSTALLED)
	$(PYTEST) -m simulation $(ARGS)

lint: $(INSTALLED)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

docs: $(INSTALLED)
	$(VENV)/bin/python docs/write_options.py
	$(VENV)/bin/python docs/draw_pictures.py

bench: $(INSTALLED)
	$(VENV)/bin/python -m benchmarks $(ARGS)

$(DEMO_VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python $(INSTALL) .
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python $(INSTALL) '.[$(EXTRAS)]'
	@touch $@
