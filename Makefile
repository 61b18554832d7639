PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: generated setup demo test test-wheel test-newest test-infra image lint bench bench-training bench-commands bench-preprocessing lock

setup: .venv/installed

# The lock is given as constraints: it covers every platform, and pip takes what this one needs.
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[kubeflow,server,dev]'
	@touch $@

demo: setup
	$(BIN)/neurocae demo

# A worker of one thread for each core. tests/conftest.py says which tests stay together.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 8 --dist loadgroup --no-loadscope-reorder

test-wheel: setup
	$(BIN)/pytest -m install tests/install -k "not newest"

test-newest: setup
	$(BIN)/pytest -m install tests/install -k newest

test-infra: setup
	tests/infra/install-tools
	$(BIN)/pytest -m infra tests/infra

# TARGET is cpu, cuda or mlflow; ENGINE may also be podman or buildah.
image: TARGET ?= cpu
image: ENGINE ?= docker
image: IMAGE ?= neurocae:$(TARGET)
image:
	$(ENGINE) build --file docker/Dockerfile --target $(TARGET) --tag $(IMAGE) $(BUILD_OPTIONS) .

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The comparison with ANTs needs real scans: see docs/performance.md.
bench: bench-training bench-commands $(if $(NEUROCAE_TEST_DATA),bench-preprocessing)

bench-training: setup
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[bench]'
	$(BIN)/python -m benchmarks.training

# SECTIONS="growth pipeline" gives the two slow sections instead of the others.
bench-commands: setup
	$(BIN)/python -m benchmarks.commands $(SECTIONS)

# ANTs pins an old scipy, and so gets an environment of its own.
bench-preprocessing: setup
	@test -d "$(NEUROCAE_TEST_DATA)" || { echo "Set NEUROCAE_TEST_DATA: see docs/performance.md"; exit 2; }
	$(PYTHON) -m venv build/ants
	build/ants/bin/pip install --quiet antspyx
	$(BIN)/python benchmarks/preprocessing.py --ants-python build/ants/bin/python \
		--template $(NEUROCAE_TEST_DATA)/icbm152-whole-head.nii.gz $(NEUROCAE_TEST_DATA)/t1/*

# These files are made from the code; a test fails when they are out of date.
generated: setup
	$(BIN)/python -c 'from neurocae.steps.drivers.dvc_stages import *; print(dvc_yaml(checkout=True), end="")' > dvc.yaml
	$(BIN)/python -c 'from neurocae.steps.drivers.dvc_stages import *; print(checkout_params(), end="")' > params.yaml
	$(BIN)/python -c 'from neurocae.config.listing import *; refresh_page(Path("docs/settings.md"))'

# Keeps the present pins where they still fit; add UPGRADE=--upgrade to move them all.
lock: setup
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-annotate --no-header --quiet $(UPGRADE) --output-file requirements.lock
