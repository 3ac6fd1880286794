name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The ABI test compares the headers with those of the last release tag.
      # ./dev installs everything else, including the CUDA toolkit, with this micromamba.
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: ci
          create-args: gcc=16 gxx=16 gfortran=16 cmake=4.4
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: .ci/run
        shell: bash -el {0}
