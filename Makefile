# The interpreter that the virtual environment is made from: CPython 3.11 or later.
PYTHON ?= python3
# For the benchmarks: the rows to run, such as 6a,8 (default: all), and the entities in a world.
ROWS ?=
ENTITIES ?=

VENV := .venv
PARALLEL := --numprocesses=auto --dist=worksteal
BIN := $(VENV)/bin
TOOLS := $(VENV)/.tools
LOCK := requirements-dev.txt
ALLOWLIST := $(wildcard tests/typing/stubtest-allowlist.txt)
# For `make no-shortcuts`: the folders that test what a world does.
BEHAVIOUR_TESTS := data entities kernels model observers persistence space systems watching
# The tests whose compiled code reads the core's memory, or calls its functions.
KERNEL_TESTS := $(addprefix kernel_,world edges pauses arrays calls given turnover spaces parallel \
	generators)
# For `make valgrind`: the tests that reach the unsafe code; few enough to take minutes.
UNSAFE_TESTS := fields queries batches columns changes callbacks triggers entity_sets \
	declarations change_detection observer_events collectors vectors deep deep_values \
	chosen_rows declaring_relations edge_values reused_objects shared_columns space_lookups \
	$(KERNEL_TESTS)
# NumPy finds an overflow by the processor's floating-point flags, which valgrind does not emulate.
NEEDS_FLOAT_FLAGS := array and single and 1e+39

# PyO3 is rebuilt whenever its interpreter's path changes, so every target names the same one.
export VIRTUAL_ENV := $(CURDIR)/$(VENV)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)

.PHONY: help venv build demo test no-shortcuts docs memcheck valgrind lint format package-check lock
.PHONY: bench bench-growth bench-check bench-docs
.NOTPARALLEL:

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-14s %s\n", $$1, $$2 }' Makefile

venv: $(TOOLS) ## Make .venv with the locked tools

$(BIN)/python:
	@$(PYTHON) -c "import sys; sys.version_info >= (3, 11) or sys.exit('ecsreact needs Python 3.11 or later; name one, as in: make PYTHON=python3.12')"
	$(PYTHON) -m venv $(VENV)

$(TOOLS): $(LOCK) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $(LOCK)
	@touch $@

build: $(TOOLS) ## Build the extension into .venv
	$(BIN)/maturin develop --release

demo: build ## Run the arena simulation
	$(BIN)/python examples/arena.py

test: build ## Run the Rust and Python tests
	cargo test --locked --no-default-features
	$(BIN)/python -m pytest $(PARALLEL)

# The build is quick and has its debug assertions on. The ordinary one is put back afterwards.
no-shortcuts: $(TOOLS) ## Run the behaviour tests on a build that always takes the general path
	CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_PROFILE_DEV_DEBUG=false \
		$(BIN)/maturin develop --features no-shortcuts
	$(BIN)/python -m pytest -q $(PARALLEL) $(BEHAVIOUR_TESTS:%=tests/%); status=$$?; \
		$(BIN)/maturin develop --release && exit $$status

memcheck: build ## Run the Python tests under CPython's debug allocator
	PYTHONMALLOC=debug $(BIN)/python -X dev -m pytest -q $(PARALLEL)

# Compiling under valgrind is slow, so a plain run first fills the cache with code that suits both.
valgrind: export NUMBA_CPU_NAME := generic
valgrind: build ## Run the tests of the unsafe code under valgrind, which must be installed
	$(BIN)/python -m pytest -q --assert=plain $(KERNEL_TESTS:%=tests/kernels/test_%.py)
	PYTHONMALLOC=malloc PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 valgrind --quiet --error-exitcode=1 \
		--undef-value-errors=no --leak-check=no --fair-sched=yes --suppressions=tests/valgrind.supp \
		$(BIN)/python -m pytest -q --assert=plain -k "not ($(NEEDS_FLOAT_FLAGS))" \
		$(wildcard $(UNSAFE_TESTS:%=tests/*/test_%.py))

lint: build ## Check formatting, lints, types and stubs
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy --strict python
	$(BIN)/python -m mypy.stubtest ecsreact --mypy-config-file pyproject.toml \
		$(addprefix --allowlist ,$(ALLOWLIST))

format: $(TOOLS) ## Format the Rust and Python code
	cargo fmt
	$(BIN)/ruff check --quiet --select I --fix .
	$(BIN)/ruff format .

docs: build ## Build the manual into site/; a broken link or a gap in the reference fails it
	$(BIN)/mkdocs build --strict

bench: build ## Run the benchmarks and print their ratios; takes ROWS=6a,8 and ENTITIES=10000
	$(BIN)/python -m pytest benches -q $(addprefix --rows=,$(ROWS)) $(addprefix --entities=,$(ENTITIES))

bench-growth: build ## Measure our side of each row in larger and more divided worlds; takes ROWS=6a,8
	$(BIN)/python -m pytest benches -q --growth $(addprefix --rows=,$(ROWS))

bench-check: build ## Run each benchmark once, for its assertions alone
	$(BIN)/python -m pytest benches -q --benchmark-disable

bench-docs: $(TOOLS) ## Put the last `make bench` and `make bench-growth` into docs/performance.md
	$(BIN)/python -m benches.page

package-check: build ## Install the last commit in four ways and run the README's example on each
	$(BIN)/python -m pytest tests/packaging_check.py

lock: $(TOOLS) ## Pin the tools in pyproject.toml again; UPGRADE=1 moves them to their newest versions
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --group tools --universal \
		--python-version 3.11 $(if $(UPGRADE),--upgrade) \
		--custom-compile-command "make lock" --output-file $(LOCK)
