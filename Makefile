PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
BASELINES := $(VENV)/baselines/bin/python
FUZZ_SECONDS ?= 600
C_FILES = $(shell find $(wildcard edge boards hil_tests tools) -name '*.[ch]')

.PHONY: demo setup test install-check hil fuzz bench soak long-map fpga gpu-check instructions prove coverage faults lint format

demo: $(INSTALLED)
	$(BIN)/gridfuse demo

setup: $(INSTALLED)

test: $(INSTALLED)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

install-check: $(INSTALLED)
	$(BIN)/python -m pytest install_tests --numprocesses 2 --dist loadgroup $(INSTALL_ARGS)

hil: $(INSTALLED)
	hil_tests/install $(VENV)
	$(BIN)/python -m pytest hil_tests --junitxml=build/hil.xml $(HIL_ARGS)

fuzz: $(INSTALLED)
	$(BIN)/python -m edge.fuzz.run $(FUZZ_SECONDS) build/fuzz

# Other readers get an environment of their own, since ouster-sdk pins older libraries.
bench: $(INSTALLED)
	hil_tests/install $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[train]' pymaxflow
	test -x $(BASELINES) || $(PYTHON) -m venv $(VENV)/baselines
	$(BASELINES) -m pip install --quiet --disable-pip-version-check meshio ouster-sdk pypcd4
	GRIDFUSE_BASELINES=$(abspath $(BASELINES)) $(BIN)/python -m tools.benchmarks $(BENCH_ARGS)

soak: $(INSTALLED)
	$(BIN)/python tools/benchmarks/serve_soak.py

long-map: $(INSTALLED)
	$(BIN)/python -m tools.long_map

fpga: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[fpga]'
	$(BIN)/python tools/fpga_figures.py

gpu-check: $(INSTALLED)
	$(BIN)/python -m tools.gpu_check

instructions: $(INSTALLED)
	$(BIN)/python -m tools.instructions.count
	$(BIN)/python -m tools.instructions.harts
	$(BIN)/python -m tools.instructions.steering
	$(BIN)/python -m tools.instructions.viper

prove: $(INSTALLED)
	$(BIN)/python tools/proof/prove.py

coverage: $(INSTALLED)
	$(BIN)/python -m tools.verification.coverage

faults: $(INSTALLED)
	$(BIN)/python -m tools.verification.faults

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(C_FILES)
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(C_FILES)

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("gridfuse needs Python 3.10 or newer: make PYTHON=python3.12" if sys.version_info < (3, 10) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev,camera,can,eval,flash,foxglove,lanes,micropython,scale,v2x]'
	touch $@
