# Builds every port and keeps its package. All but Android's then run `selftest` on the real system.
name: platforms

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run

  cross-build:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [package-x86_64, package-aarch64, windows, macos, android-aar]
    steps:
      - uses: actions/checkout@v4
      # The runner's image has the NDK, and sets ANDROID_NDK_HOME.
      - run: make ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: build/package/lowbit*
          if-no-files-found: error

  linux:
    needs: cross-build
    if: ${{ !cancelled() }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: x86_64 }
          - { runner: ubuntu-24.04-arm, architecture: aarch64 }
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: package-${{ matrix.architecture }}
      - run: |
          tar -xf lowbit-*.tar.gz --strip-components=1
          bin/lowbit selftest
          python3 -m venv venv
          venv/bin/pip install ./*.whl
          venv/bin/python -c 'import lowbit; print(*lowbit.Model("HuggingFaceTB/SmolLM2-135M-Instruct").chat("Hi"), sep="")'

  windows:
    needs: cross-build
    if: ${{ !cancelled() }}
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: windows
      - run: |
          unzip -j lowbit-*.zip '*/lowbit.exe'
          ./lowbit.exe selftest
          ./lowbit.exe run HuggingFaceTB/SmolLM2-135M-Instruct -p Hi -n 20

  macos-package:
    needs: cross-build
    if: ${{ !cancelled() }}
    runs-on: macos-15
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: macos
      - run: |
          tar -xf lowbit-*.tar.gz --strip-components=1
          bin/lowbit selftest

  macos-homebrew:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v4
      - run: make macos
      - run: build/lowbit selftest
      - run: make run

  wasm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: make wasm
      - run: |
          build/toolchains/emscripten/bin/node --input-type=module -e '
            const { failures, passed } = await (await import("./build/wasm/lowbit.mjs")).selftest();
            console.log(passed, failures);
            process.exitCode = failures.length > 0 ? 1 : 0;'
      - uses: actions/upload-artifact@v4
        with:
          name: wasm
          path: build/wasm
          if-no-files-found: error
