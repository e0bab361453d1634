# Each target sets up what it needs in $(VENV), and does so again when pyproject.toml changes.
VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' 2>/dev/null \
	&& echo $$python && break; done)
JOBS ?= 2
RUN = . $(VENV)/bin/activate &&

.PHONY: demo test lint types check format
.NOTPARALLEL:

demo: $(VENV)/.installed
	$(RUN) vlbench -m task=itc,itm explain=true

test: $(VENV)/.installed-dev
	$(RUN) OMP_NUM_THREADS=1 pytest -n $(JOBS) --dist loadfile

lint: $(VENV)/.installed-dev
	$(RUN) ruff check .
	$(RUN) ruff format --check .

types: $(VENV)/.installed-dev
	$(RUN) mypy

check: lint types test

format: $(VENV)/.installed-dev
	$(RUN) ruff check --fix .
	$(RUN) ruff format .

$(VENV)/bin/activate:
	$(or $(PYTHON),$(error vlbench needs Python 3.11 to 3.13; name one with PYTHON=PATH)) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/activate
	$(RUN) pip install -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/activate
	$(RUN) pip install -e ".[dev]"
	touch $@ $(VENV)/.installed
