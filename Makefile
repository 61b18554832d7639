PYTHON ?= $(shell command -v python3.15 || echo python3)
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# As pip does, so that a network that inspects TLS works too.
export UV_SYSTEM_CERTS ?= true

.PHONY: generated setup demo test test-slow test-wheel test-newest test-infra image lint bench bench-training bench-commands bench-preprocessing lock

setup: .venv/installed

.venv/bin/uv: .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
		echo "neurocae needs Python 3.15, which $(PYTHON) is not. Install it (python.org, or" \
			"'uv python install 3.15'), or name it: make PYTHON=/path/to/python3.15" >&2; exit 2; }
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --constraint requirements.lock uv

# The lock is given as constraints: it covers every platform, and uv takes what this one needs.
# Nothing is compiled. The two packages that have no wheel are plain Python.
.venv/installed: .venv/bin/uv pyproject.toml requirements.lock
	@[ "$$(uname)" != Linux ] || [ -n "$(UV_TORCH_BACKEND)" ] || command -v nvidia-smi >/dev/null || \
		echo "No GPU? 'make $(MAKECMDGOALS) UV_TORCH_BACKEND=cpu' skips a 3 GB download of CUDA."
	$(BIN)/uv pip install --quiet --python .venv --constraints requirements.lock --compile-bytecode \
		--only-binary :all: --no-binary antlr4-python3-runtime --no-binary kfp-server-api \
		--editable '.[kubeflow,server,dev]'
	@touch $@

demo: setup
	$(BIN)/neurocae demo

# A worker of one thread for each core. tests/conftest.py says which tests stay together.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -n logical --maxprocesses 8 --dist loadgroup --no-loadscope-reorder

test-slow: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -m slow -n 2 --dist loadgroup

test-wheel: setup
	$(BIN)/pytest -m install tests/install -k "not newest"

test-newest: setup
	$(BIN)/pytest -m install tests/install -k newest

test-infra: setup
	tests/infra/install-tools
	$(BIN)/pytest -m infra tests/infra -n 2 --dist loadgroup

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
	$(BIN)/python -m benchmarks.training

# SECTIONS="growth pipeline" gives the two slow sections instead of the others.
bench-commands: setup
	$(BIN)/python -m benchmarks.commands $(SECTIONS)

# antspyx pins an old scipy and has no build for our Python, so it gets an environment of its own.
bench-preprocessing: ANTS_PYTHON ?= 3.13
bench-preprocessing: setup
	@test -d "$(NEUROCAE_TEST_DATA)" || { echo "Set NEUROCAE_TEST_DATA: see docs/performance.md"; exit 2; }
	$(BIN)/uv venv --quiet --clear --python $(ANTS_PYTHON) build/ants
	$(BIN)/uv pip install --quiet --python build/ants antspyx
	$(BIN)/python benchmarks/preprocessing.py --ants-python build/ants/bin/python \
		--template $(NEUROCAE_TEST_DATA)/icbm152-whole-head.nii.gz $(NEUROCAE_TEST_DATA)/t1/*

# These files are made from the code; a test fails when they are out of date.
generated: setup
	$(BIN)/python -c 'from neurocae.drivers.dvc_stages import *; print(dvc_yaml(checkout=True), end="")' > dvc.yaml
	$(BIN)/python -c 'from neurocae.drivers.dvc_stages import *; print(checkout_params(), end="")' > params.yaml
	$(BIN)/python -c 'from neurocae.config.listing import *; refresh_page(Path("docs/settings.md"))'

# Keeps the present pins where they still fit; add UPGRADE=--upgrade to move them all.
lock: setup
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.15 \
		--no-annotate --no-header --quiet $(UPGRADE) --output-file requirements.lock
