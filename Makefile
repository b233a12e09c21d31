# Needs only Python 3.11+ and make. Each target first builds .venv with the versions in constraints.txt.
PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
comma := ,
INSTALLED := .venv/.installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: mnist test test-all lint docs install

mnist: install
	$(BIN)/python experiments/run.py --config=configs/mnist.py $(FLAGS)

test: install
	$(BIN)/python -m pytest -n 2 -m "not slow" $(FLAGS)

test-all: install
	$(BIN)/python -m pytest -n 2 $(FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/reference.py build/api

install: $(INSTALLED)

$(INSTALLED): setup.cfg setup.py constraints.txt $(wildcard ctd_jax/kernels/*.cc ctd_jax/kernels/*.h)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q ctd_jax
	touch $@
