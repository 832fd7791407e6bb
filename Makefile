PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
DEMO := runs/demo

.PHONY: setup demo test test-gpu lint minkowski peers

setup: .venv/.ready

.venv/.ready: requirements.txt pyproject.toml setup.py
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet -r requirements.txt
	$(PIP) install --quiet --no-deps -e .
# A CUDA build of torch brings its own Triton. With a CPU build, the tests interpret the kernels.
	$(PIP) show --quiet triton 2>/dev/null || $(PIP) install --quiet 'triton==3.6.0; sys_platform=="linux"'
	touch $@

# Trains a small model on simulated rooms, scores it on others, and draws what it finds in one.
demo: setup
	rm -rf $(DEMO)
	$(BIN)/python tools/train.py experiment=quickstart out=$(DEMO)
	$(BIN)/python tools/sample.py $(DEMO)/room.ply experiment=quickstart
	$(BIN)/python tools/detect.py $(DEMO)/room.ply --checkpoint $(DEMO) --out $(DEMO)/detected

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile --ignore tests/gpu

# `make test-gpu RUN=python` uses an environment of your own instead of .venv.
RUN ?= $(BIN)/python
test-gpu: $(if $(filter $(BIN)/%,$(RUN)),setup)
	$(RUN) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch finds no GPU')"
	OMP_NUM_THREADS=1 $(RUN) -m pytest -n auto --maxprocesses 8 -k "not compile" tests/gpu tests/ops tests/models/test_sparse.py tests/scans/test_level.py
	$(RUN) tools/bench.py device=cuda precision=bf16

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The optional second sparse engine. Needs a C++ compiler and OpenBLAS (Debian: libopenblas-dev).
minkowski: setup
	$(PIP) install --quiet wheel setuptools
	MAX_JOBS=2 $(PIP) install --no-deps --no-build-isolation --use-pep517 \
		--config-settings=--global-option=--blas=openblas minkowskiengine==0.5.4

# Other implementations, which tests and tools/bench.py compare with.
peers: setup
	$(PIP) install --quiet torch-pointcloud==0.0.18 torch-geometric==2.8.1 fpsample==1.0.2 torch-quickfps==2.1.0
