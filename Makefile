VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
DGL2 := .venv-dgl2
PARALLEL := -n auto --maxprocesses 4 --dist worksteal
CONDA ?= $(firstword $(shell for name in micromamba mamba conda; do command -v $$name || true; done))

ifneq ($(wildcard ../shared/data),)
export SUPERNORM_DATA ?= $(abspath ../shared/data)
endif

quote = '$(subst ','\'',$(1))'
option = $(if $(2),--$(1) $(call quote,$(2)))
switch = $(if $(filter-out 0 no false,$(2)),--$(1))
SELECT = $(strip $(call option,seeds,$(SEEDS)) $(call option,only,$(ONLY)) $(call switch,quick,$(QUICK))) \
	$(call option,claim,$(CLAIM)) $(call option,results,$(RESULTS))
LAUNCH = $(strip $(call option,jobs,$(JOBS)) $(call option,budget,$(BUDGET)) $(call switch,dry,$(DRY)) \
	$(call option,device,$(DEVICE)) $(call option,launcher,$(LAUNCHER)) $(SET))

# The central tests of each stage from a file to a table, and those of stored formats. None needs a dataset or torch.compile.
CORE_TESTS := $(addprefix tests/, factors/test_compute.py graph ops/test_fused_norms.py ops/test_written_out.py \
	nn/test_golden_layer.py nn/test_supernorm.py nn/test_norms.py nn/test_convolutions.py nn/test_networks.py \
	nn/test_conversion.py test_pyg.py data/test_own_tables.py data/test_splits.py training/test_metrics.py \
	training/test_loop.py inference/test_prediction.py analysis/test_statistics.py runs/test_identity.py \
	runs/test_store.py planning/test_plan.py reporting/test_scores.py cli/test_train.py \
	test_released.py test_stored_formats.py)

.PHONY: help setup demo test test-quick lint status report bench bench-gpu test-gpu test-dgl2 FORCE

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9%-]+:.*## / {sub("%", "NAME", $$1); printf "  make %-16s %s\n", $$1, $$2}' Makefile
	@echo; echo "NAME is all, or one of:"
	@ls experiments | sed 's/\.yaml$$//' | sort -V | tr '\n' ' ' | fold -s -w 100 | sed 's/^/  /'; echo
	@echo; echo "Options of reproduce-NAME, as in: make reproduce-table2 ONLY=\"dataset=zinc model=gcn\" SEEDS=3"
	@echo "  ONLY=FILTER  CLAIM=NAME  SEEDS=N  JOBS=N  BUDGET=30m  QUICK=1  DRY=1  DEVICE=auto|cpu|cuda[:N]|mps"
	@echo "  LAUNCHER=joblib|slurm  RESULTS=DIR  SET=\"compile=true hydra.launcher.partition=gpu\""

setup: $(READY) ## build .venv; every other target does so when needed

$(READY): pyproject.toml constraints.txt
	@PYTHON=$(call quote,$(PYTHON)) sh scripts/setup.sh $(VENV)
	@touch $@

demo: $(READY) ## SuperNorm against BatchNorm on generated graphs; no download, no GPU
	@$(BIN)/supernorm demo $(call option,results,$(RESULTS))

reproduce-%: $(READY) FORCE ## run what a table or figure lacks, then write it
	@$(BIN)/supernorm reproduce $* $(SELECT) $(LAUNCH)

status: $(READY) ## count the runs that are done, running, failed and missing
	@$(BIN)/supernorm status $(SELECT)

report: $(READY) ## rebuild results/reference and the README's findings, or RESULTS, from the records
	@$(BIN)/supernorm report $(or $(call option,results,$(RESULTS)),--results results/reference --readme README.md)

bench: $(READY) ## time ours beside the baselines; LARGE=1 adds a graph of 40 million edges
	@$(BIN)/python -m scripts.bench $(call switch,large,$(LARGE))

bench-gpu: $(READY) ## check and time your GPU for the planner, in at most 8 minutes; takes DEVICE and RESULTS
	@$(BIN)/python -m scripts.bench.gpu $(call option,device,$(DEVICE)) $(call option,results,$(RESULTS))

test: $(READY) ## the tests; those on real data skip without SUPERNORM_DATA
	$(BIN)/pytest -q $(PARALLEL) -m "not gpu"
	SUPERNORM_TEST_DEVICE=sim $(BIN)/pytest -q $(PARALLEL) -m gpu tests/test_bench_gpu.py tests/training/test_devices.py

test-quick: $(READY) ## the core of the tests, in about a minute once the kernels are compiled
	SUPERNORM_DATA= $(BIN)/pytest -q $(PARALLEL) $(CORE_TESTS)

lint: $(READY) ## ruff, mypy, and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

test-gpu: $(READY) ## compare your GPU with the CPU; DEVICE=mps or another names one that is not CUDA
	$(BIN)/supernorm doctor --device $(call quote,$(or $(DEVICE),cuda))
	SUPERNORM_TEST_DEVICE=$(call quote,$(or $(DEVICE),cuda)) $(BIN)/pytest -q tests/training/test_devices.py \
		tests/ops/test_triton.py tests/training/test_replaying.py

$(DGL2)/.ready: pyproject.toml
	$(if $(CONDA),,$(error make test-dgl2 needs micromamba, mamba or conda on the PATH))
	test -x $(DGL2)/bin/python || $(CONDA) create --yes --quiet --prefix ./$(DGL2) --override-channels -c conda-forge \
		python=3.11 pip dgl=2.3.0 "pytorch=2.3.1=cpu*" "torchdata<0.10" "numpy<2"
	$(DGL2)/bin/python -m pip install --quiet --editable '.[test]' "numpy<2"
	@touch $@

test-dgl2: $(DGL2)/.ready ## the tests on DGL 2.3 from conda-forge, the series that has CUDA builds
	$(DGL2)/bin/python -m pytest -q $(PARALLEL) -m "not gpu"
