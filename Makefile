# Needs only Python 3.11+ and make. Each target first builds .venv with the versions in constraints.txt.
PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/bin
comma := ,
INSTALLED := .venv/.installed-$(subst $(comma),-,$(EXTRAS))
# Most of the tests' time is compilation, which these flags shorten. Two workers leave no core for BLAS's threads.
QUICKLY := --xla_llvm_disable_expensive_passes=true --xla_backend_optimization_level=1
QUICKLY += --xla_cpu_parallel_codegen_split_count=1
PYTEST = XLA_FLAGS="$(QUICKLY) $$XLA_FLAGS" OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2

.PHONY: mnist test test-all lint docs install cuda-compiler

mnist: install
	$(BIN)/python experiments/run.py --config=configs/mnist.py $(FLAGS)

test: install
	$(PYTEST) -m "not slow" $(FLAGS)

test-all: install
	$(PYTEST) $(FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/mkdocs build --config-file docs/tools/mkdocs.yml

# Lets benchmarks/gpu_programs.py and its tests compile for a GPU on a machine without one. It is 700 MB.
cuda-compiler: install
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target build/cuda --requirement benchmarks/cuda-compiler.txt

install: $(INSTALLED)

$(INSTALLED): setup.cfg setup.py constraints.txt $(wildcard ctd_jax/kernels/*.cc ctd_jax/kernels/*.h)
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q ctd_jax
	touch $@
