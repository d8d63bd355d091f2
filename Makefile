# Each target sets up what it needs in .venv, from the pins in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal
SANITIZED ?= tests/sim tests/learn/all_actions/test_branching.py tests/released/test_golden.py tests/released/test_live.py tests/kernels/test_cpu_kernels.py tests/deploy/test_gateway.py
NATIVE := $(wildcard foxrl/*/*/*.h foxrl/*/*/*.cpp) foxrl/native/build.py

.PHONY: demo test test-all test-sanitized test-nautilus lint install install-cuda

demo: install
	$(BIN)/foxrl head=c51 encoder=mamba2 actions=pruned

test: .venv/installed-dev
	$(PYTEST) -m "gpu or not long"

test-all: .venv/installed-dev
	$(PYTEST)

# The C++ libraries' own tests, with builds that stop at a bad address or at undefined behaviour. It needs g++.
test-sanitized: .venv/installed-dev
	LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
		$(PYTEST) --sanitize --capture=sys $(SANITIZED)

# NautilusTrader pins other versions of pandas and fsspec, so it gets a folder of its own.
test-nautilus: .venv/installed-dev .venv/nautilus
	PYTHONPATH=.venv/nautilus $(PYTEST) tests/nautilus

.venv/nautilus: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --target $@ 'nautilus_trader==1.221.0; python_version < "3.12"' 'nautilus_trader==1.231.0; python_version >= "3.12"'

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed
install-cuda: .venv/installed-cuda

$(BIN)/python:
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("foxrl needs Python 3.11 to 3.13. Name one: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

.venv/installed: pyproject.toml setup.py constraints.txt $(NATIVE) | $(BIN)/python
	@echo "Installing into .venv. The first time, torch makes this a matter of minutes."
	$(INSTALL) .
	@touch $@

.venv/installed-cuda: .venv/installed
	PIP_CONSTRAINT=constraints.txt $(BIN)/python -m foxrl.install_cuda
	@touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) '.[$*]'
	@touch $@
