# The make targets of .ci/run, side by side, and each week the newest dependencies too.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "0 4 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

env:
  # PyPI's torch would bring 3 GB of CUDA libraries.
  UV_TORCH_BACKEND: cpu

jobs:
  check:
    name: ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [lint, test, test-slow, test-wheel, test-infra, test-newest]
        # A new release of a dependency should not fail someone's pull request.
        exclude:
          - target: ${{ (github.event_name == 'push' || github.event_name == 'pull_request') && 'test-newest' || 'none' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # test-newest clones the checkout.
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.15"
      - run: make setup
      - if: matrix.target != 'test-infra'
        run: make ${{ matrix.target }}
      - if: matrix.target == 'test-infra'
        uses: mamba-org/setup-micromamba@v2
      - if: matrix.target == 'test-infra'
        name: Run make test-infra as root, which buildah needs
        run: sudo env "PATH=$PATH" make test-infra
